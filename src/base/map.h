/* A hash map from 64-bit keys to pointers or numbers. A zeroed one is empty. */
#pragma once

#include "base/compiler.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    bool *used;
    size_t count;
    size_t capacity; /* zero or a power of two */
};

/* Entries move when the map changes, so the pointers returned here last only until then. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* Finds the entry, or adds one whose value is zero. */
struct map_entry *map_insert(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);
/* Leaves an empty map. What the values point to is the caller's to free. */
void map_free(struct map *map);

/* The pointer stored for `key`, or NULL. */
static inline void *map_get(const struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);

    return entry ? entry->pointer : NULL;
}

/* The entry after `previous`, or the first after NULL, in no particular order. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

/* The loop's body must not add or remove keys. */
#define map_for_each(entry, map)                                                          \
    for (struct map_entry *entry = map_next(map, NULL); /* NOLINT(*-macro-parentheses) */ \
         (entry); (entry) = map_next(map, entry))
