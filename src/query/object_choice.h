/* Narrowing addresses to one build of one file, without which they mean nothing. */
#pragma once

#include "query/counts.h"

struct object_wish {
    const char *path;     /* whole, or its base name, or a part of it; NULL for any */
    const char *build_id; /* or its start; or NULL */
    bool take_busiest;    /* where several fit equally well, instead of failing */
};

/* Drops from `addresses`, which has rows, all but those of the object that fits best. Of several
 * builds at one path, that is the one that is there now. `notifier` is told what else fitted. */
MUST_CHECK struct error *choose_object(struct query *query, struct object_wish wish,
                                       const struct notifier *notifier, struct counts *addresses,
                                       struct object *out);
