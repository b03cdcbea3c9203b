#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

static size_t home_slot(const struct map *map, uint64_t key)
{
    return hash_word(0, key) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it would go. */
static size_t probe(const struct map *map, uint64_t key)
{
    size_t slot = home_slot(map, key);

    while (map->used[slot] && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return slot;
}

static void grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};

    larger.entries = xcalloc(larger.capacity, sizeof(*larger.entries));
    larger.used = xcalloc(larger.capacity, sizeof(*larger.used));
    map_for_each (entry, map) {
        size_t slot = probe(&larger, entry->key);

        larger.entries[slot] = *entry;
        larger.used[slot] = true;
    }
    map_free(map);
    *map = larger;
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;

    size_t slot = probe(map, key);
    return map->used[slot] ? &map->entries[slot] : NULL;
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);

    size_t slot = probe(map, key);
    if (!map->used[slot]) {
        map->entries[slot] = (struct map_entry){.key = key};
        map->used[slot] = true;
        map->count++;
    }
    return &map->entries[slot];
}

void map_remove(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return;

    /* Pull later entries back into the hole, so that no probe stops short of them. */
    size_t mask = map->capacity - 1;
    size_t hole = entry - map->entries;
    for (size_t slot = (hole + 1) & mask; map->used[slot]; slot = (slot + 1) & mask) {
        size_t displacement = (slot - home_slot(map, map->entries[slot].key)) & mask;

        if (displacement >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->used[hole] = false;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->entries);
    free(map->used);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    for (size_t slot = previous ? previous - map->entries + 1 : 0; slot < map->capacity; slot++)
        if (map->used[slot])
            return &map->entries[slot];
    return NULL;
}
