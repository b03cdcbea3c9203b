/* Who calls whom, by function name. A function that calls itself directly is one node. */
#pragma once

#include "query/weights.h"

/* How many levels of callers are followed. */
#define MAX_CALLER_DEPTH 256

struct call_node {
    const char *name; /* the catalog's */
    uint64_t total;
    uint64_t self;  /* of the samples whose leaf is this node; among callers, the root */
    uint32_t depth; /* 0 for a root */
    bool recursive;
    bool inlined;  /* on every stack that goes through here */
    bool is_first; /* among its parent's children, or among the roots */
    bool is_last;
};

/* In the order of reading: each node comes before its children, and those heaviest first. */
struct call_tree {
    VECTOR(struct call_node) nodes;
    bool pruned; /* whether the limits left anything out */
};

struct tree_limits {
    double min_share; /* of the whole tree's weight, for a node to be kept */
    size_t max_nodes; /* the heaviest are kept */
};

/* Downwards from each stack's root, or from its outermost call of `function` if that is not 0. */
struct call_tree call_tree_of_callees(const struct stack_weights *weights, string_id function,
                                      struct tree_limits limits);

/* Upwards from each stack's innermost call of `function`: a node's children are its callers. */
struct call_tree call_tree_of_callers(const struct stack_weights *weights, string_id function,
                                      struct tree_limits limits);

void call_tree_free(struct call_tree *tree);
