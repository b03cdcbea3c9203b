/* Samples are stamped with CLOCK_MONOTONIC. Anchors tie that clock to the others. */
#pragma once

#include "base/compiler.h"

/* The wall clock drifts and steps, so a recorder takes a new anchor at least this often. */
#define ANCHOR_INTERVAL_NS (10 * NS_PER_SECOND)

/* One instant, read from each clock. */
struct clock_anchor {
    int64_t monotonic_ns;
    int64_t realtime_ns;
    uint64_t tsc; /* 0 where it is not known */
};

int64_t monotonic_now_ns(void);
int64_t realtime_now_ns(void);
struct clock_anchor clock_anchor_now(void);

/* Converts by the latest anchor at or before `monotonic_ns`, or else by the first.
 * `anchors` are in monotonic order; with none, the time is returned as it is. */
int64_t clock_to_realtime(const struct clock_anchor *anchors, size_t count, int64_t monotonic_ns);
