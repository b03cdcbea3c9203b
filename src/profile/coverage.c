#include "profile/coverage.h"

static void add_gap(struct coverage *coverage, const struct mark *mark)
{
    uint64_t length_ns = (uint64_t)mark->gap.end_ns - mark->gap.start_ns;

    if (mark->gap.end_ns <= mark->gap.start_ns)
        return;
    coverage->gap_ns[mark->gap.cause] += length_ns;
    if (length_ns > (uint64_t)coverage->longest_gap.end_ns - coverage->longest_gap.start_ns) {
        coverage->longest_gap.start_ns = mark->gap.start_ns;
        coverage->longest_gap.end_ns = mark->gap.end_ns;
    }
}

void coverage_add(struct coverage *coverage, const struct mark *mark)
{
    if (mark->kind == MARK_GAP) {
        add_gap(coverage, mark);
    } else if (mark->kind == MARK_RATE && mark->rate.millihertz) {
        uint64_t rate = mark->rate.millihertz;

        coverage->min_millihertz = MIN(coverage->min_millihertz ?: rate, rate);
        coverage->max_millihertz = MAX(coverage->max_millihertz, rate);
    } else if (mark->kind == MARK_AGED) {
        coverage->interval_ns = MAX(coverage->interval_ns, mark->aged.interval_ns);
        coverage->aged_until_ns = MAX(coverage->aged_until_ns, mark->aged.end_ns);
    } else if (mark->kind == MARK_ROUNDED) {
        coverage->rounded = true;
    }
}

uint64_t coverage_gap_ns(const struct coverage *coverage)
{
    uint64_t total_ns = 0;

    for (size_t cause = 0; cause < GAP_CAUSE_COUNT; cause++)
        total_ns += coverage->gap_ns[cause];
    return total_ns;
}
