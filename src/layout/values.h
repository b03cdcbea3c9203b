/* What each register holds at each instruction, in static single assignment form.
 *
 * A value is a node plus a constant, so a pointer keeps its identity through copies, spills and
 * additions. Whatever is learnt about a node, before or after, holds for all that derive from it.
 */
#pragma once

#include "layout/stack_frame.h"

struct value {
    uint32_t node;
    int32_t offset;
};

/* The first nodes of every function. */
enum {
    NODE_ZERO,   /* so that a value is a constant */
    NODE_IMAGE,  /* the value is an ELF address */
    NODE_FRAME,  /* it is on the stack */
    NODE_THREAD, /* the thread pointer */
    NODE_ENTRY,  /* and onwards: each register as the function was entered */
};

enum node_kind {
    KIND_OPAQUE, /* nothing is known but that it is a multiple of `factor` */
    KIND_SUM,    /* a + b * factor */
    KIND_NUMBER, /* a, which is not a pointer: it is scaled, or has only 32 bits */
    KIND_LOAD,   /* the word at a */
    KIND_RESULT, /* of a call, to a if it is indirect; b is its argument if that is a global */
    KIND_SELECT, /* a or b */
    KIND_MERGE,  /* one input for each predecessor of its block */
};

struct node {
    enum node_kind kind;
    uint32_t block;
    uint32_t at; /* the operation that makes it; for a merge, its first in `inputs` */
    struct value a, b;
    int32_t factor;
    bool is_copy; /* a merge whose inputs are all `a` */
};

struct step {
    struct value registers[GENERAL_REGISTERS]; /* before the instruction */
    struct value address;                      /* of its memory operand */
    struct value loaded;                       /* the word that it reads there, if it keeps one */
};

/* A node's operands come before it, except for those of a merge. */
struct values {
    VECTOR(struct node) nodes;
    VECTOR(struct value) inputs;
    struct step *steps; /* by operation */
};

void values_build(const struct flow_graph *graph, const struct stack_frame *frame,
                  struct values *out);
void values_free(struct values *values);
