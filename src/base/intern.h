/* Tables that keep each distinct value once, and number the values from 0 in order of arrival.
 * A zeroed table is empty, and freeing one leaves it so. */
#pragma once

#include <string.h>

#include "base/hash.h"
#include "base/vector.h"

/* An open-addressed index; a slot holds an id plus one, or zero. */
struct intern_index {
    uint32_t *slots;
    uint32_t capacity;
};

/* Records of one size, a multiple of 4 bytes, compared bytewise: they must have no padding. */
struct record_table {
    void *records; /* moves as the table grows */
    uint32_t count;
    struct intern_index index;
};

/* Private to record_table_intern(). */
void record_table_grow(struct record_table *table, size_t size);

static inline uint32_t record_hash(const void *record, size_t size)
{
    uint64_t hash = 0;

    for (size_t offset = 0; offset < size; offset += 8) {
        uint64_t word = 0;

        memcpy(&word, (const char *)record + offset, size - offset < 8 ? 4 : 8);
        hash = hash_word(hash, word);
    }
    return hash;
}

/* Inline, so that a constant `size` unrolls the hash and the comparison. */
static inline uint32_t record_table_intern(struct record_table *table, const void *record,
                                           size_t size)
{
    if (unlikely(table->count >= table->index.capacity / 2))
        record_table_grow(table, size);

    char *records = table->records;
    uint32_t mask = table->index.capacity - 1;
    uint32_t slot = record_hash(record, size) & mask;
    for (; table->index.slots[slot]; slot = (slot + 1) & mask) {
        uint32_t id = table->index.slots[slot] - 1;

        if (memcmp(records + id * size, record, size) == 0)
            return id;
    }
    memcpy(records + table->count * size, record, size);
    table->index.slots[slot] = ++table->count;
    return table->count - 1;
}

/* Interning in a large table misses the cache twice. For a batch, ask for the slots of all its
 * records, and then for what those point to, so that the misses overlap. */
static inline void record_table_prefetch_slot(const struct record_table *table, uint32_t hash)
{
    __builtin_prefetch(&table->index.slots[hash & (table->index.capacity - 1)]);
}

static inline void record_table_prefetch_record(const struct record_table *table, uint32_t hash,
                                                size_t size)
{
    uint32_t slot = table->index.slots[hash & (table->index.capacity - 1)];

    if (slot)
        __builtin_prefetch((const char *)table->records + (slot - 1) * size);
}

void record_table_free(struct record_table *table);

struct string_table {
    VECTOR(const char *) strings; /* by id; the text never moves */
    struct intern_index index;
    VECTOR(char *) blocks;
    char *unused; /* the rest of the newest block */
    size_t unused_size;
    size_t bytes; /* of text, in all */
};

/* Takes `length` bytes of `text`, or those before a NUL among them. */
uint32_t string_table_intern(struct string_table *table, const char *text, size_t length);
void string_table_free(struct string_table *table);
