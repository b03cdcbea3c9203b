/* Adds up samples that differ only in time. */
#pragma once

#include "profile/sample.h"

/* A zeroed one is empty, and freeing one leaves it so. */
struct sums {
    /* Most stacks are seen in one thread only, so the first sum of each needs no hashing. */
    VECTOR(struct sample) by_stack; /* unused where the count is 0 */
    VECTOR(struct sample) others;
    struct record_table keys;
    VECTOR(uint32_t) by_key; /* an index into `others` plus one */
};

/* Takes valid samples, whose stacks are below `stack_count`. */
void sums_add(struct sums *sums, const struct sample *samples, size_t count, uint32_t stack_count);

/* The sums, each with the time of its first sample. One that would overflow is split. They last
 * until sums_free(), which must be the next call. */
struct sample *sums_finish(struct sums *sums, size_t *out_count);

void sums_free(struct sums *sums);
