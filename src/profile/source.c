#include "profile/source.h"

bool selection_round(struct selection *selection, struct aged_span span)
{
    struct selection asked = *selection;

    if (span.interval_ns <= 0 || span.start_ns < 0 || span.end_ns > INT64_MAX - span.interval_ns ||
        asked.since_ns >= asked.until_ns)
        return false;
    if (asked.since_ns > span.start_ns && asked.since_ns < span.end_ns)
        selection->since_ns -= asked.since_ns % span.interval_ns;
    if (asked.until_ns > span.start_ns && asked.until_ns < span.end_ns)
        selection->until_ns += span.interval_ns - 1 - (asked.until_ns - 1) % span.interval_ns;
    return selection->since_ns != asked.since_ns || selection->until_ns != asked.until_ns;
}
