/* Adds up samples that differ only in time. */
#pragma once

#include "profile/sample.h"

/* A zeroed one is empty, and freeing one leaves it so. */
struct sums {
    /* Each has the time of its first sample. One that would overflow is followed by another. */
    VECTOR(struct sample) totals;

    /* Private. Both hold an index into `totals` plus one, or zero. */
    VECTOR(uint32_t) by_stack, by_key;
    struct record_table keys;
};

/* Memory follows the largest stack id, which the caller must have checked. */
void sums_add(struct sums *sums, const struct sample *samples, size_t count);

void sums_free(struct sums *sums);
