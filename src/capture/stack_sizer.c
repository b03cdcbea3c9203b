#include "capture/stack_sizer.h"

#include "capture/perf_set.h"

#define WINDOW_NS (500 * NS_PER_MS)
/* A ring is under pressure when large samples would fill it faster than this. */
#define COMFORTABLE_FILL_NS (25 * NS_PER_MS)

void stack_sizer_observe(struct stack_sizer *sizer, uint64_t sp, struct unwind_result walk)
{
    sizer->samples++;
    if (walk.count &&
        (walk.end == UNWIND_OUT_OF_STACK || walk.last_sp - sp > SMALL_STACK_BYTES / 2))
        sizer->has_gone_deep = true;
}

void stack_sizer_restart(struct stack_sizer *sizer)
{
    *sizer = (struct stack_sizer){.has_gone_deep = sizer->has_gone_deep};
}

bool stack_sizer_decide(struct stack_sizer *sizer, int64_t now_ns, size_t ring_size)
{
    int64_t elapsed_ns = now_ns - sizer->window_start_ns;

    if (elapsed_ns >= WINDOW_NS) {
        double fills = (double)sizer->samples * LARGE_STACK_BYTES / ring_size;

        if (sizer->window_start_ns && fills * COMFORTABLE_FILL_NS > elapsed_ns)
            sizer->is_small = true;
        sizer->window_start_ns = now_ns;
        sizer->samples = 0;
    }
    return sizer->is_small && !sizer->has_gone_deep;
}
