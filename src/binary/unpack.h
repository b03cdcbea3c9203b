/* The compressed parts of an ELF file. Output is bounded by the size of the input, so that a small
 * hostile file cannot exhaust memory. On success the caller frees `out` with image_free(). */
#pragma once

#include "binary/image.h"

/* A section with SHF_COMPRESSED, by zlib or zstd. */
bool unpack_section(struct bytes packed, bool is_64_bit, struct image *out);
/* A section in the older GNU form, ".zdebug_*". */
bool unpack_zdebug(struct bytes packed, struct image *out);
/* An xz stream, as in ".gnu_debugdata". */
bool unpack_xz(struct bytes packed, struct image *out);
