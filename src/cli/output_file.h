/* Where an export goes: a file that appears only once it is whole, or a stream. */
#pragma once

#include <stdio.h>

#include "store/placement.h"

/* Start from a zeroed one. */
struct output_file {
    const char *path; /* NULL for standard output */
    FILE *stream;
    struct placement placement; /* unused for standard output, a pipe or a device */
};

/* Sets `stream`, for text. `path` may be NULL or "-", for standard output. */
MUST_CHECK struct error *output_open_stream(struct output_file *output, const char *path);

/* For a writer that makes the file itself: gives the name to make it under. */
MUST_CHECK struct error *output_reserve_name(struct output_file *output, const char *path,
                                             const char **name);

/* Puts the file in place. A recording that is there already is renamed, which `notifier` is told;
 * other files are replaced by text. Errors on standard output are left in it. */
MUST_CHECK struct error *output_commit(struct output_file *output, const struct notifier *notifier);

/* Removes a file that was not committed. */
void output_free(struct output_file *output);
