/* Choosing between the perf engine's two stack sizes. A zeroed sizer starts with the large one.
 *
 * The kernel sets aside the full size in the ring for each sample, however shallow the stack. The
 * small size makes a ring last four times as long, but cuts deeper stacks short until the change
 * back takes effect. So it is used only when the ring is under pressure, only for a target that has
 * stayed well within it, and never again once it has come close. */
#pragma once

#include "unwind/unwinder.h"

struct stack_sizer {
    bool is_small;
    bool has_gone_deep;
    uint64_t samples; /* in the current window */
    int64_t window_start_ns;
};

void stack_sizer_observe(struct stack_sizer *sizer, uint64_t sp, struct unwind_result walk);

/* A new program has started, of which nothing is known. */
void stack_sizer_restart(struct stack_sizer *sizer);

/* Whether to use small stacks from now on. */
bool stack_sizer_decide(struct stack_sizer *sizer, int64_t now_ns, size_t ring_size);
