/* How many samples of each event fell on each instruction, function or object. Other views add up
 * weights; BCPI's tools count. */
#pragma once

#include "query/table.h"

enum counted_by {
    COUNT_BY_ADDRESS,
    COUNT_BY_FUNCTION,
    COUNT_BY_OBJECT,
};

struct count_row {
    const char *name;   /* of the function or object; the catalog's */
    struct frame frame; /* one of its leaves */
    uint64_t total;
    uint64_t counts[MAX_EVENTS]; /* by the query's events */
    /* COUNT_BY_ADDRESS: where its function returns to within the same object, commonest first. */
    VECTOR(uint64_t) callers;
};

/* The most samples first. A zeroed one is empty. */
struct counts {
    VECTOR(struct count_row) rows;
};

/* Scans `query` into a zeroed `out`. A function is the one that has the code, not an inlined one.
 */
MUST_CHECK struct error *counts_collect(struct query *query, enum counted_by by,
                                        struct counts *out);

void count_row_add(struct count_row *row, const struct count_row *more);
void counts_sort(struct counts *counts);
/* Drops the rows after the first `max_rows`. */
void counts_truncate(struct counts *counts, size_t max_rows);
void counts_free(struct counts *counts);
