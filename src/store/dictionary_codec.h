/* The contents of a CHUNK_DICTIONARY: the next entries of a catalog, under the catalog's ids. */
#pragma once

#include "store/column.h"
#include "store/depths.h"

/* A longer string is stored cut, ending in "..." and a hash of the whole. */
#define MAX_STORED_STRING_BYTES MIB

/* In an order in which none refers to a later one. */
enum dictionary_table {
    TABLE_STRINGS,
    TABLE_OBJECTS,
    TABLE_FRAMES,
    TABLE_STACKS,
    TABLE_LABELS,
    TABLE_TASKS,
    TABLE_COUNT,
};

/* How much of a catalog has been encoded. A zeroed one is at the start. */
struct dictionary_position {
    uint32_t last_id[TABLE_COUNT];
};

/* Encodes as many of the entries after `position` as fit in a chunk, and moves it past them.
 * Returns false, having written nothing, when there are none. */
bool dictionary_encode(const struct catalog *catalog, struct dictionary_position *position,
                       struct chunk_body *out);

/* Adds a chunk's entries to `catalog` and `depths`, which must hold exactly those of the segment's
 * earlier chunks. Every reference and enum is checked. After a failure, discard both.
 * The catalog is then only for reading: clear it before adding to it in any other way. */
MUST_CHECK struct error *dictionary_decode(struct bytes body, struct catalog *catalog,
                                           struct depths *depths);
