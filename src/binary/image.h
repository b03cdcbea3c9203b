/* The bytes of a file that someone else can truncate or rewrite at any moment.
 *
 * A zero byte that nobody can overwrite follows every image, so a string that starts inside one
 * always ends. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct image {
    struct bytes bytes;
    size_t mapped_size; /* zero for a copy */
};

/* Maps the file, and handles SIGBUS so that pages cut off its end read as zeros. */
MUST_CHECK struct error *image_map(int fd, const char *path, struct image *out);
MUST_CHECK struct error *image_read(int fd, const char *path, struct image *out);
struct image image_copy(struct bytes bytes);
void image_free(struct image *image);

/* Gives a mapping's resident pages back to the kernel. */
void image_trim(const struct image *image);
