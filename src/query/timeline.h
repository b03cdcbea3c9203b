/* Weight over time. */
#pragma once

#include "query/table.h"

#define MAX_INTERVALS 100000

/* Scans `query` into a BY_TIME table, with a row for every interval, the empty ones included.
 * Intervals have the shortest round length of which `max_intervals` cover the time (a few may be
 * needed where that is 1), and start on round local times. They are never finer than the data's
 * own intervals, and never cut through them. */
MUST_CHECK struct error *table_of_time(struct query *query, size_t max_intervals,
                                       struct table *out);

struct timestamp {
    char text[40];
};

/* "2026-12-25T04:05:55Z", with `decimals` digits of the second: 0 to 9. */
struct timestamp rfc3339(int64_t realtime_ns, int decimals);
