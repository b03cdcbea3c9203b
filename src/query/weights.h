/* A query's samples added up by stack, which is all that most views need. */
#pragma once

#include "query/query.h"

/* Both are indexed by stack id, and cover the catalog as it was after the scan. */
struct stack_weights {
    struct catalog *catalog;
    VECTOR(uint64_t) self;  /* of the samples with exactly this stack */
    VECTOR(uint64_t) total; /* of those whose stack starts with it; total[0] is of all */
};

/* Scans `query`, with its `needs`, into a zeroed `out`. */
MUST_CHECK struct error *stack_weights_collect(struct query *query, unsigned needs,
                                               struct stack_weights *out);
void stack_weights_free(struct stack_weights *weights);

/* For each stack: its innermost node that is in `function`, or 0. The caller frees the array.
 * Giving each sample to that node counts it once, however the function recurses. */
stack_id *stack_weights_find_innermost(const struct stack_weights *weights, string_id function);
