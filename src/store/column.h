/* Columns of numbers, laid out to compress well: the least value once, and then the excess of each
 * value over it, split into planes of low bytes, next bytes and so on. A constant column is free.
 */
#pragma once

#include "store/chunk.h"

/* The most values in a column, and so the most samples, or entries of one kind, in a chunk. */
#define MAX_COLUMN_VALUES 16384

void column_encode(struct chunk_body *out, const uint64_t *values, size_t count);

/* Sets all `count` values, and fails the cursor if the column is malformed. */
void column_decode(struct cursor *in, uint64_t *values, size_t count);

/* For 32-bit ids that were given out in order of first use, so that a new one is predictable.
 * Encoding overwrites `ids`. Decoding fails the cursor unless every id is below `limit`. */
void column_encode_ids(struct chunk_body *out, uint64_t *ids, size_t count);
void column_decode_ids(struct cursor *in, uint64_t *ids, size_t count, uint32_t limit);
