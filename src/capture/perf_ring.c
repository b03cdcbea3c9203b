#include "capture/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    uint8_t *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){(struct perf_event_mmap_page *)memory, memory + getpagesize(), size};
    return true;
}

void perf_ring_unmap(struct perf_ring *ring)
{
    if (ring->control)
        munmap(ring->control, getpagesize() + ring->size);
    *ring = (struct perf_ring){0};
}

void perf_ring_refresh(struct perf_ring *ring)
{
    if (ring->control)
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Records are made of 8-byte words, so a word never wraps around. */
static const void *word_at(const struct perf_ring *ring, uint64_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

int64_t perf_ring_next_time(const struct perf_ring *ring)
{
    if (ring->tail >= ring->head)
        return INT64_MAX;

    const struct perf_event_header *header = word_at(ring, 0);
    return *(const int64_t *)word_at(ring,
                                     header->type == PERF_RECORD_SAMPLE ? 24 : header->size - 16);
}

struct bytes perf_ring_peek(const struct perf_ring *ring, struct buffer *scratch)
{
    const struct perf_event_header *header = word_at(ring, 0);
    size_t before_end = ring->data + ring->size - (const uint8_t *)header;

    if (likely(header->size <= before_end))
        return (struct bytes){(const uint8_t *)header, header->size};
    scratch->size = 0;
    buffer_append(scratch, header, before_end);
    buffer_append(scratch, ring->data, header->size - before_end);
    return buffer_bytes(scratch);
}

void perf_ring_pop(struct perf_ring *ring)
{
    const struct perf_event_header *header = word_at(ring, 0);

    ring->tail += MAX(header->size, sizeof(*header));
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
