/* Compressed streams. */
#pragma once

#include "import/input.h"

/* If `input` starts as gzip or zstd does, a stream of what it holds, which takes it and fails past
 * `limit` bytes, as a rule long before it gets there. Otherwise `input` itself. */
struct input *input_unpacked(struct input *input, uint64_t limit);

/* Closes `taken`, and gives the size that it unpacks to, or some size past `limit`. It stops at
 * damage, which is left for the real reading to explain. */
uint64_t measure_packed(struct input *taken, uint64_t limit);

struct error *unpacked_too_large(uint64_t limit);
