/* Which blocks lie on every path to a block, or from it to a return; and which are in loops. */
#pragma once

#include "layout/flow_graph.h"

/* Fills in `order`, and each block's rank, loop depth and two tree positions, from the edges. */
void find_dominators(struct flow_graph *graph);
