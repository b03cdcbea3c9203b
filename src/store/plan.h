/* Which of a store's files answer a selection. No I/O happens here. */
#pragma once

#include "profile/source.h"
#include "store/period.h"

struct plan {
    struct selection selection; /* rounded outwards where only totals are left */
    /* Indexes of files, oldest first. Together they hold all that is selected, once. */
    VECTOR(size_t) files;
    /* Later files, which hold nothing selected but may name its frames. */
    VECTOR(size_t) namers;
    VECTOR(struct aged_span) aged; /* where the selected time has nothing finer left */
};

/* Prefers the coarsest files that give the same answer as the finest, and uses no damaged one. */
struct plan plan_make(const struct periods *periods, const struct selection *selection);

/* Leaves a zeroed one. */
void plan_free(struct plan *plan);
