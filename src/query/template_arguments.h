/* The arguments of C++ templates and Rust generics, which are most of a long name. */
#pragma once

#include "base/buffer.h"

/* Gives `name` with `ellipsis` for whatever lies within more than `kept` angle brackets. A name
 * whose brackets do not close stays as it is. Replaces the contents of `out`, and returns its
 * text. */
const char *collapse_arguments(struct buffer *out, const char *name, size_t kept,
                               const char *ellipsis);
