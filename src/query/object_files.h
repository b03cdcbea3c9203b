/* The files behind a profile's ELF objects, found by build id when they are first needed. */
#pragma once

#include "binary/lines.h"
#include "binary/symbols.h"
#include "profile/catalog.h"

struct object_files {
    struct binary *binary;     /* NULL if it is gone or was replaced... */
    struct error *missing;     /* ...which this then says */
    struct binary *debug_file; /* or NULL */
    struct lines *lines;       /* or NULL */
    struct symbols *symbols;   /* private: use object_files_symbols() */
};

struct object_cache;

/* `catalog`, and what `search` points to, must outlive the cache. */
struct object_cache *object_cache_new(const struct catalog *catalog,
                                      const struct debug_search *search);
void object_cache_free(struct object_cache *cache);

/* `object` is an OBJECT_ELF. The result lasts until the cache is asked for another object. */
struct object_files *object_cache_get(struct object_cache *cache, object_id object);

/* Loads them on first use. NULL if there is neither a binary nor a debug file. */
struct symbols *object_files_symbols(struct object_files *files);
