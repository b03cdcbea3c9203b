/* From a linker's name for a function to a person's. */
#pragma once

#include "base/buffer.h"

/* Demangles C++ and Rust, without parameter lists or hashes, and drops symbol versions and the
 * suffixes of compiler-made parts and clones (".cold", ".isra.0"), which are the same function.
 * Replaces the contents of `scratch`, and returns its text. */
const char *function_name(const char *linker_name, struct buffer *scratch);
