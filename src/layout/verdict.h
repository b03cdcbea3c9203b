/* The verdict on one instruction: which field it accesses, or why that is not known. */
#pragma once

#include "layout/attribution.h"
#include "layout/inference.h"

struct verdict {
    enum outcome outcome;
    const char *reason;     /* for OUTCOME_UNATTRIBUTED */
    struct field_path path; /* this and `access`, for OUTCOME_FIELD */
    struct access access;
};

void judge_operation(const struct inference *inference, uint32_t at, struct verdict *out);

static inline const struct type *verdict_record(const struct verdict *verdict)
{
    return verdict->path.levels[verdict->path.record].type;
}
