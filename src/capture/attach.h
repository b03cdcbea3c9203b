/* Opening a set of events on a target, within whatever limits this process has. */
#pragma once

#include "capture/perf_set.h"
#include "capture/target.h"

/* Chooses the plan's ring sizes and whether it has small stacks, and makes do with less where
 * locked memory or descriptors run out. What the target's processes have mapped goes into
 * `processes`. Sampling is off, unless it starts with a command's exec. */
MUST_CHECK struct error *attach(const struct target *target, struct perf_set_plan *plan,
                                struct processes *processes, struct perf_set **out);

/* Whether attach() had to settle for rings so small that samples are likely to be lost. */
bool plan_is_cramped(const struct perf_set_plan *plan);
