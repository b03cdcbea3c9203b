/* Reading chunks from a file that is not trusted. Errors name the file and carry a hint. */
#pragma once

#include "store/metadata_codec.h"

struct chunk_input;

/* Checks that the file is a whole recording of a known version, and reads its summary and list of
 * chunks as of one commit. No lock is held between calls, so a writer never waits for the reader.
 * `summary` must be zeroed; its info is the caller's to free, also after a failure. */
MUST_CHECK struct error *chunk_input_open(const char *path, struct summary *summary,
                                          struct chunk_input **out);

/* Every chunk but the summary, in order of id. */
const struct chunk_header *chunk_input_headers(const struct chunk_input *input, size_t *out_count);

/* Verifies and decompresses one chunk. `out` lasts until the next call. */
MUST_CHECK struct error *chunk_input_read(struct chunk_input *input,
                                          const struct chunk_header *header, struct bytes *out);

/* Turns a codec's complaint about a chunk into an error for the user. Passes NULL through. */
MUST_CHECK struct error *chunk_input_blame(const struct chunk_input *input,
                                           const struct chunk_header *header, struct error *error);

void chunk_input_close(struct chunk_input *input);
DEFINE_AUTO(chunk_input, chunk_input_close);
