/* Writing chunks to a recording's file. Errors name the file and carry a hint. */
#pragma once

#include "store/chunk.h"

struct chunk_output;

/* Starts a file that will replace the one at `path`, which is not touched until the first commit.
 */
MUST_CHECK struct error *chunk_output_create(const char *path, struct chunk_output **out);

/* Adds the chunk, or replaces the one with its id, as part of the next commit. */
MUST_CHECK struct error *chunk_output_put(struct chunk_output *output,
                                          const struct chunk_header *header, struct bytes packed);

/* Survives the death of the process. Waits neither for the disk nor for readers. */
MUST_CHECK struct error *chunk_output_commit(struct chunk_output *output);

/* Where the first commit moved the file that was at the path, or NULL if there was none. */
const char *chunk_output_earlier_path(const struct chunk_output *output);

/* Folds the log into the file, and waits for the disk. Nothing can be put afterwards. */
MUST_CHECK struct error *chunk_output_finish(struct chunk_output *output);

/* Both accept NULL. Closing keeps what was committed; discarding restores the earlier file. */
void chunk_output_close(struct chunk_output *output);
void chunk_output_discard(struct chunk_output *output);
