/* Folded stacks, the input of flame graph tools: "THREAD;root;...;leaf WEIGHT". */
#pragma once

#include <stdio.h>

#include "query/query.h"

enum folded_value {
    FOLDED_WEIGHT,
    FOLDED_SAMPLES,
};

/* Writes one line for each distinct stack of names, in byte order of the stacks. A write error
 * stops it early, and is left in `out`. */
MUST_CHECK struct error *export_folded(struct query *query, enum folded_value value, FILE *out);
