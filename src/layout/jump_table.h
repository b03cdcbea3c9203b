/* Finding where an indirect jump can lead: the table of a switch, or of computed gotos. */
#pragma once

#include "layout/flow_graph.h"

struct jump_table {
    uint64_t address;
    index_list jumps, targets; /* operations; a target can be there twice */
};

typedef VECTOR(struct jump_table) jump_tables;

/* Needs only the operations of `graph`. A jump that is in no table is taken for a tail call. */
jump_tables jump_tables_find(const struct flow_graph *graph, const struct binary *binary);
void jump_tables_free(jump_tables *tables);
