/* A recording is a list of chunks: compressed, checksummed runs of bytes. No I/O happens here. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

/* Of one chunk, before compression. */
#define MAX_CHUNK_BYTES (8 * MIB)

/* The values are stored in recordings. Readers pass over the kinds that they do not know. */
enum chunk_kind {
    CHUNK_SUMMARY = 0,
    CHUNK_DICTIONARY = 1,
    CHUNK_SAMPLES = 2,
    CHUNK_MARKS = 3,
    /* An aged recording holds the same weight in each of these, and a scan reads only one. */
    CHUNK_TOTALS = 4,      /* for one interval */
    CHUNK_TASK_TOTALS = 5, /* the same, without stacks */
    CHUNK_OVERALL = 6,     /* for all intervals together; optional */
};

/* All that can be known of a chunk without reading it. */
struct chunk_header {
    int64_t id; /* 0 for the summary; the rest count up from 1 */
    int64_t kind;
    int64_t segment;           /* which dictionary its ids belong to */
    int64_t first_ns, last_ns; /* of its earliest and latest sample, in the samples' clock */
    int64_t size;              /* before compression */
    int64_t checksum;          /* of the compressed bytes */
};

/* The bytes of a chunk being built. A zeroed one is empty. */
struct chunk_body {
    struct buffer bytes;
    VECTOR(size_t) breaks;
};

/* Says that the bytes to come are unlike those before, and will compress better apart. */
void chunk_body_break(struct chunk_body *body);
void chunk_body_free(struct chunk_body *body);

/* Working memory for either direction, kept between chunks. A zeroed one is ready. */
struct chunk_packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct buffer output;
};

/* Compresses `body` and empties it. Sets the size and checksum in `header`.
 * Here and below, `out` lasts until the packer's next use. */
MUST_CHECK struct error *chunk_pack(struct chunk_packer *packer, struct chunk_body *body,
                                    struct chunk_header *header, struct bytes *out);

/* Checks untrusted `packed` bytes against `header`, and decompresses them. */
MUST_CHECK struct error *chunk_unpack(struct chunk_packer *packer,
                                      const struct chunk_header *header, struct bytes packed,
                                      struct bytes *out);

void chunk_packer_free(struct chunk_packer *packer);

/* Extends a checksum, which starts at 0, over one more header. */
uint64_t chunk_header_hash(uint64_t previous, const struct chunk_header *header);
