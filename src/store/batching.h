/* Which of a store's files to add up next. No I/O happens here. */
#pragma once

#include "store/period.h"

struct batch_limits {
    int64_t now_ns; /* since the Unix epoch */
    int64_t keep_ns;
    uint64_t store_bytes;
};

/* Fills an empty `batch` with the oldest consecutive files that are due, and returns the tier that
 * they go to: an hour's samples become minutes, and a day's minutes become hours. In a store that
 * fills quickly, batches are cut short, and a day's files of hours are later joined. */
enum tier batch_choose(const struct periods *periods, struct batch_limits limits,
                       struct periods *batch);
