/* One of the two profiles of a comparison, cut down to rows whose names mean the same in both:
 * files without their folders, and processes and threads without their ids. */
#pragma once

#include "query/table.h"
#include "query/waver.h"

struct side_row {
    string_id name;
    struct object unnamed_in; /* for a row "FILE+0xADDRESS", with the path cut down; else zeroed */
    struct estimate self;
    struct course course;
};

/* It does not depend on the query that it came from. A zeroed one is empty. */
struct diff_side {
    struct catalog *catalog;
    VECTOR(struct side_row) rows; /* a name may come more than once */
    struct estimate total;
    struct profile_info info; /* the target, the time, the counts and the one event */
    int64_t sampled_ns;       /* the duration, less its gaps */
    uint64_t assumed_step;    /* of a file whose counts look like weights: one sample's; else 0 */
};

/* Scans `query` into a zeroed `out`. `by` is not BY_TIME, and `label` is the key of BY_LABEL. */
MUST_CHECK struct error *diff_side_collect(struct query *query, enum grouping by, const char *label,
                                           struct diff_side *out);

/* Puts a side that is in UNIT_COUNT into UNIT_MILLIONTHS, to compare it with one that is. */
void diff_side_allow_fractions(struct diff_side *side);

void diff_side_free(struct diff_side *side);
