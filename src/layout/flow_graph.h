/* A function's instructions, cold parts included, and the ways that control passes between them. */
#pragma once

#include "binary/program.h"
#include "layout/operation.h"

#define MAX_OPERATIONS 200000
#define NO_INDEX UINT32_MAX

typedef VECTOR(uint32_t) index_list;

/* A block's place in the tree of dominators, or in that of post-dominators. */
struct tree_position {
    uint32_t parent;     /* or NO_INDEX */
    uint32_t enter, end; /* its descendants enter between these; both 0 if it is not in the tree */
};

/* Block 0 comes before the entry, and has no instructions. Nor has the one that each jump table
 * gets, which keeps an interpreter's edges linear in its number of cases. */
struct block {
    uint32_t first, end; /* of the operations */
    index_list successors, predecessors;
    bool leaves;    /* by a return or a tail call */
    bool is_orphan; /* nothing is seen to lead here, as to an exception handler; follows block 0 */
    uint32_t rank;  /* its place in `order`, or NO_INDEX for padding */
    uint32_t loop_depth;
    struct tree_position dominator, post_dominator;
};

struct call {
    struct signature signature;
    bool finds_thread_block; /* __tls_get_addr() */
};

struct flow_graph {
    VECTOR(struct operation) operations; /* by address */
    uint32_t *block_of;                  /* by operation */
    VECTOR(struct block) blocks;
    index_list order; /* reverse postorder: but for loops, a block comes after its predecessors */
    struct map calls; /* operation's index to struct call */
};

/* Fills a zeroed `out`. False if the code cannot be read, or there is too much of it. */
bool flow_graph_build(struct program *program, const struct variables *function,
                      struct flow_graph *out);
void flow_graph_free(struct flow_graph *graph);

/* The index of the first operation at or after an address, which can be their count. */
uint32_t flow_graph_seek(const struct flow_graph *graph, uint64_t elf_address);
/* The index of the operation that starts at an address, or NO_INDEX. */
uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t elf_address);

static inline const struct block *block_at(const struct flow_graph *graph, uint32_t operation)
{
    return &graph->blocks.items[graph->block_of[operation]];
}

/* Whether `a` is `b` or an ancestor of it. */
static inline bool tree_contains(const struct tree_position *a, const struct tree_position *b)
{
    return a->enter <= b->enter && b->enter < a->end;
}
