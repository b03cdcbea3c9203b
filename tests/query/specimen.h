/* Optimised code whose inlined calls and lines are known, for the test program to look up in its
 * own executable. */
#pragma once

#include <stdint.h>

struct specimen_call {
    uintptr_t return_address; /* in specimen_outer(), within specimen_inner() */
    uint32_t outer_line;      /* where the one calls the other */
    uint32_t inner_line;      /* where that calls specimen_leaf() */
};

void specimen_outer(struct specimen_call *call);
