/* Where a function's stack pointer is, and which slots of its frame each instruction uses.
 * Offsets count from the stack pointer before the call to the function. */
#pragma once

#include "layout/flow_graph.h"

#define NO_OFFSET INT32_MIN
#define MAX_SLOTS 240

struct frame_use {
    int32_t sp,
        bp; /* before the instruction; NO_OFFSET if unknown, or if rbp is put to other use */
    int32_t offset; /* of its memory operand, or NO_OFFSET */
    bool is_shared; /* it reads a variable that other code may have written through its address */
    const struct type *pointee; /* if it reads a variable that is declared to be a pointer */
};

struct stack_frame {
    struct frame_use *uses; /* by operation */
    VECTOR(int32_t) slots;  /* the words that registers are spilled to and reloaded from */
};

void stack_frame_build(struct types *types, const struct variables *function,
                       const struct flow_graph *graph, struct stack_frame *out);
void stack_frame_free(struct stack_frame *frame);

/* The index in `slots` of the word at an offset, or NO_INDEX. */
uint32_t stack_frame_slot(const struct stack_frame *frame, int32_t offset);
