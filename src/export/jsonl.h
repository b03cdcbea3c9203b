/* JSON Lines: one object for each sample, in time order. */
#pragma once

#include <stdio.h>

#include "query/query.h"

/* How many samples are held for sorting. A longer profile is read in several passes. */
#define JSONL_WINDOW_SAMPLES ((size_t)4 << 20)

struct jsonl_options {
    bool addresses;        /* add "frames", with each one's object, address and line */
    size_t window_samples; /* at least 2; 0 means JSONL_WINDOW_SAMPLES */
};

/* A write error stops it early, and is left in `out`. */
MUST_CHECK struct error *export_jsonl(struct query *query, struct jsonl_options options, FILE *out);
