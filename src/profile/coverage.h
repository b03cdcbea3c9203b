/* How well a stretch of time was sampled, summed up from a scan's marks. */
#pragma once

#include "profile/sink.h"

/* A zeroed one says that nothing is amiss. */
struct coverage {
    uint64_t gap_ns[GAP_CAUSE_COUNT];
    struct {
        int64_t start_ns, end_ns;
    } longest_gap;
    uint64_t min_millihertz, max_millihertz; /* both 0 if no rate was recorded */
    int64_t interval_ns;                     /* of the coarsest totals; 0 if none had aged */
    int64_t aged_until_ns;                   /* where the latest totals end */
    bool rounded;                            /* the time was widened to whole intervals */
};

/* Takes any mark. */
void coverage_add(struct coverage *coverage, const struct mark *mark);

/* Of all causes. */
uint64_t coverage_gap_ns(const struct coverage *coverage);
