/* Finding fields that different threads fight over.
 *
 * A sample has no data address, so this goes by roles: threads that each work on their own objects
 * write the same fields, whereas threads that divide one object between them write different ones.
 */
#pragma once

#include "layout/order.h"
#include "layout/usage.h"

#define MAX_RIVALRIES 64

struct rivalry {
    struct rivals rivals;
    const struct use *a, *b; /* the thread of `a` writes it; that of `b` writes or reads that */
};

typedef VECTOR(struct rivalry) rivalry_list;

/* Pairs where both are written come first, and each pair of pieces comes once. With `by_time`, the
 * two threads must also have been at it at the same time; see evidence_add_times(). */
rivalry_list rivalries_find(const struct usage *usage, bool by_time);
