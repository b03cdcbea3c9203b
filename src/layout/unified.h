/* The unified diff of two texts. */
#pragma once

#include "base/buffer.h"

/* Appends what makes `patch -p1` turn `before` into `after` at `path`; nothing if they are equal.
 * Lines are copied as they are, with any carriage returns. */
void unified_diff(const char *path, struct bytes before, struct bytes after, struct buffer *out);
