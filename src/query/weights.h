/* A query's samples added up by stack, which is all that most views need. */
#pragma once

#include "query/query.h"

struct weighted_node {
    uint32_t parent;
    frame_id frame;
    uint64_t self;  /* of the samples whose stack ends here */
    uint64_t total; /* of those whose stack goes through here; never 0 */
};

/* The stacks that have weight, as a tree. Node 0 is above the roots, and a parent comes before its
 * children. Siblings may have the same frame: views add those up anyway, and not looking for them
 * spares a hash probe for each inlined call of each stack. */
struct stack_weights {
    struct catalog *catalog;
    VECTOR(struct weighted_node) nodes;
};

/* Scans `query` into a zeroed `out`. `needs` is NEED_NAMES or 0. */
MUST_CHECK struct error *stack_weights_collect(struct query *query, unsigned needs,
                                               struct stack_weights *out);
void stack_weights_free(struct stack_weights *weights);

static inline struct frame stack_weights_frame(const struct stack_weights *weights, uint32_t node)
{
    return catalog_frame(weights->catalog, weights->nodes.items[node].frame);
}

/* For each node: the innermost one at or above it that is in `function`, or 0. The caller frees the
 * array. Giving each sample to that node counts it once, however the function recurses. */
uint32_t *stack_weights_find_innermost(const struct stack_weights *weights, string_id function);
