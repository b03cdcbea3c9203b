#include "clock/history.h"

void clock_history_sort(struct clock_history *history)
{
    /* Each kind of item starts with its time. */
    vector_sort(&history->anchors, compare_int64);
    vector_sort(&history->guest_scales, compare_int64);
    vector_sort(&history->pvclocks, compare_int64);
}

size_t clock_history_bytes(const struct clock_history *history)
{
    return history->anchors.count * sizeof(*history->anchors.items) +
           history->guest_scales.count * sizeof(*history->guest_scales.items) +
           history->pvclocks.count * sizeof(*history->pvclocks.items);
}

void clock_history_free(struct clock_history *history)
{
    vector_free(&history->anchors);
    vector_free(&history->guest_scales);
    vector_free(&history->pvclocks);
    *history = (struct clock_history){0};
}
