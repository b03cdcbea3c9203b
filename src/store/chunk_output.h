/* Writing chunks to a recording's file. Errors name the file and carry a hint. */
#pragma once

#include <sys/types.h>

#include "store/chunk.h"

struct chunk_output;

/* What makes a file one of a store's. Nothing then waits for the disk or for readers. */
struct quota {
    /* Called before anything is written, with the most that the file and its side files will then
     * take in all. An error stops the write, and is returned unchanged. */
    struct error *(*claim)(struct quota *quota, uint64_t bytes);
    mode_t mode;
    bool hidden; /* the file gets its name only when it is finished, and so needs no log */
};

/* Starts a file that will replace the one at `path`, which is not touched until the first commit.
 * `quota` is NULL, or outlives the output. */
MUST_CHECK struct error *chunk_output_create(const char *path, struct quota *quota,
                                             struct chunk_output **out);

/* Adds the chunk, or replaces the one with its id, as part of the next commit. */
MUST_CHECK struct error *chunk_output_put(struct chunk_output *output,
                                          const struct chunk_header *header, struct bytes packed);

/* Survives the death of the process. Waits neither for the disk nor for readers. */
MUST_CHECK struct error *chunk_output_commit(struct chunk_output *output);

/* Where the first commit moved the file that was at the path, or NULL if there was none. */
const char *chunk_output_earlier_path(const struct chunk_output *output);

/* Folds the log into the file, and waits for the disk. Nothing can be put afterwards. */
MUST_CHECK struct error *chunk_output_finish(struct chunk_output *output);

/* Folds the log that a writer left at `path` into the file, and removes it. Fails if a reader is in
 * the way, or the disk is full; the file can then still be read. */
MUST_CHECK struct error *chunk_output_recover(const char *path);

/* Both accept NULL. Closing keeps what was committed; discarding restores the earlier file. */
void chunk_output_close(struct chunk_output *output);
void chunk_output_discard(struct chunk_output *output);
