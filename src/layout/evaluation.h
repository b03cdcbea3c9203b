/* The effect of one instruction on the values in registers and spill slots. Part of values.h. */
#pragma once

#include "layout/values.h"

/* A location is a register, or GENERAL_REGISTERS plus the index of a slot. */
#define MAX_LOCATIONS (GENERAL_REGISTERS + MAX_SLOTS)

struct location_set {
    uint64_t words[MAX_LOCATIONS / 64];
};

static inline bool location_set_has(const struct location_set *set, size_t location)
{
    return set->words[location / 64] >> location % 64 & 1;
}

struct evaluation {
    const struct flow_graph *graph;
    const struct stack_frame *frame;
    struct values *values;
    uint32_t block, at;
    struct value *state; /* by location */
};

/* Adds the locations that the instruction at `at` writes. */
void add_written(const struct evaluation *evaluation, struct location_set *set);

/* Records the step of the instruction at `at`, and updates the state. */
void evaluate(struct evaluation *evaluation);

/* A new node that is made by the instruction at `at`. */
struct value add_node(struct evaluation *evaluation, struct node node);
