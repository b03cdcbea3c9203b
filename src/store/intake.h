/* The sink that writes a run of samples to a store, a file after another. */
#pragma once

#include "store/shelf.h"

struct intake;

/* Both must outlive the result; `notifier` may be NULL. */
struct intake *intake_new(struct shelf *shelf, const struct notifier *notifier);
void intake_free(struct intake *intake);

/* See history_begin() and history_sink(). */
MUST_CHECK struct error *intake_begin(struct intake *intake, const struct profile_info *info,
                                      struct catalog *catalog);
struct sink *intake_sink(struct intake *intake);

/* The wall-clock time of the latest flush, or 0 before the first. */
int64_t intake_now_ns(const struct intake *intake);

/* What ended before this is older than the store keeps. It is 0 while the clock is in doubt. */
int64_t intake_expiry_ns(const struct intake *intake);
