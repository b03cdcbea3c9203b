#include "query/object_files.h"

#include "base/map.h"

/* Each open object holds mappings and parsed DWARF. Past this, the least recently used goes. */
#define MAX_OPEN_OBJECTS 512

struct entry {
    struct object_files files;
    uint64_t last_use;
};

struct object_cache {
    const struct catalog *catalog;
    struct debug_search search;
    struct map entries; /* object id to struct entry */
    uint64_t uses;
};

struct object_cache *object_cache_new(const struct catalog *catalog,
                                      const struct debug_search *search)
{
    struct object_cache *cache = NEW(struct object_cache);

    cache->catalog = catalog;
    cache->search = *search;
    return cache;
}

static struct entry *entry_open(const struct object_cache *cache, struct object object)
{
    const char *path = catalog_string(cache->catalog, object.path);
    const char *id = catalog_string(cache->catalog, object.build_id);
    struct entry *entry = NEW(struct entry);
    struct object_files *files = &entry->files;

    files->missing = binary_find(path, id, &cache->search, &files->binary);
    files->debug_file = debug_file_find(id, files->binary, &cache->search);
    if (files->binary || files->debug_file)
        files->lines = lines_open(files->binary, files->debug_file, &cache->search);
    return entry;
}

static void entry_close(struct entry *entry)
{
    struct object_files *files = &entry->files;

    auto_symbols(&files->symbols);
    auto_lines(&files->lines);
    auto_binary(&files->debug_file);
    auto_binary(&files->binary);
    error_free(files->missing);
    free(entry);
}

void object_cache_free(struct object_cache *cache)
{
    if (!cache)
        return;
    map_for_each (slot, &cache->entries)
        entry_close(slot->pointer);
    map_free(&cache->entries);
    free(cache);
}

static uint64_t last_use(const struct map_entry *slot)
{
    return ((const struct entry *)slot->pointer)->last_use;
}

static void evict_oldest(struct object_cache *cache)
{
    struct map_entry *oldest = map_next(&cache->entries, NULL);

    map_for_each (slot, &cache->entries)
        if (last_use(slot) < last_use(oldest))
            oldest = slot;
    entry_close(oldest->pointer);
    map_remove(&cache->entries, oldest->key);
}

struct object_files *object_cache_get(struct object_cache *cache, object_id object)
{
    struct entry *entry = map_get(&cache->entries, object);

    if (!entry) {
        if (cache->entries.count == MAX_OPEN_OBJECTS)
            evict_oldest(cache);
        entry = entry_open(cache, catalog_object(cache->catalog, object));
        map_insert(&cache->entries, object)->pointer = entry;
    }
    entry->last_use = ++cache->uses;
    return &entry->files;
}

struct symbols *object_files_symbols(struct object_files *files)
{
    if (!files->symbols && (files->binary || files->debug_file))
        files->symbols = symbols_load(files->binary, files->debug_file);
    return files->symbols;
}
