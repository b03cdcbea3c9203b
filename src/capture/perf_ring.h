/* The ring buffer of a perf event. A zeroed one is not mapped, and is always empty. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

struct perf_ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t size;
    uint64_t head; /* as of the last refresh */
    uint64_t tail;
};

/* `size` is a power of two, and at least a page. False with errno set. */
bool perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_unmap(struct perf_ring *ring);

/* Learns of the records that have come since the last time. */
void perf_ring_refresh(struct perf_ring *ring);

/* The oldest record's time, or INT64_MAX if there is none. The records must be as
 * PERF_RECORD_FIELDS makes them (perf_record.h). */
int64_t perf_ring_next_time(const struct perf_ring *ring);

/* The oldest record, which must be there. It is copied to `scratch` if it wraps around. */
struct bytes perf_ring_peek(const struct perf_ring *ring, struct buffer *scratch);

/* Gives its room back to the kernel. */
void perf_ring_pop(struct perf_ring *ring);
