#include "base/intern.h"

#include <xxhash.h>

#define BLOCK_SIZE (16 * KIB)

/* Replaces the index with an empty one of twice the size. */
static void index_double(struct intern_index *index)
{
    free(index->slots);
    index->capacity = index->capacity ? index->capacity * 2 : 64;
    index->slots = xcalloc(index->capacity, sizeof(*index->slots));
}

static void index_add(struct intern_index *index, uint32_t hash, uint32_t id)
{
    uint32_t mask = index->capacity - 1;
    uint32_t slot = hash & mask;

    while (index->slots[slot])
        slot = (slot + 1) & mask;
    index->slots[slot] = id + 1;
}

void record_table_grow(struct record_table *table, size_t size)
{
    index_double(&table->index);
    table->records = xreallocarray(table->records, table->index.capacity / 2, size);
    for (uint32_t id = 0; id < table->count; id++)
        index_add(&table->index, record_hash((char *)table->records + id * size, size), id);
}

void record_table_free(struct record_table *table)
{
    free(table->records);
    free(table->index.slots);
    *table = (struct record_table){0};
}

static const char *keep_text(struct string_table *table, const char *text, size_t length)
{
    if (length >= table->unused_size) {
        table->unused_size = MAX(BLOCK_SIZE, length + 1);
        table->unused = xmalloc(table->unused_size);
        vector_push(&table->blocks, table->unused);
    }

    char *copy = memcpy(table->unused, text, length);
    copy[length] = '\0';
    table->unused += length + 1;
    table->unused_size -= length + 1;
    table->bytes += length + 1;
    return copy;
}

uint32_t string_table_intern(struct string_table *table, const char *text, size_t length)
{
    if (table->strings.count >= table->index.capacity / 2) {
        index_double(&table->index);
        for (uint32_t id = 0; id < table->strings.count; id++) {
            const char *known = table->strings.items[id];

            index_add(&table->index, XXH3_64bits(known, strlen(known)), id);
        }
    }

    length = strnlen(text, length);
    uint32_t mask = table->index.capacity - 1;
    uint32_t slot = XXH3_64bits(text, length) & mask;
    for (; table->index.slots[slot]; slot = (slot + 1) & mask) {
        uint32_t id = table->index.slots[slot] - 1;
        const char *known = table->strings.items[id];

        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return id;
    }
    vector_push(&table->strings, keep_text(table, text, length));
    table->index.slots[slot] = table->strings.count;
    return table->strings.count - 1;
}

void string_table_free(struct string_table *table)
{
    vector_for_each (block, &table->blocks)
        free(*block);
    vector_free(&table->blocks);
    vector_free(&table->strings);
    free(table->index.slots);
    *table = (struct string_table){0};
}
