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
    /* The thread of `a` writes it, and that of `b` uses the other. If the rivals contend, these are
     * samples of the two pieces themselves. */
    const struct use *a, *b;
    bool both_written;
};

typedef VECTOR(struct rivalry) rivalry_list;

/* The pairs that must come no closer, each once. Those that contend come first: for that, the two
 * threads must have been at it at the same time, so there are none before evidence_add_times().
 * Where threads are not known, atomic and volatile fields are taken to be different threads'. */
rivalry_list rivalries_find(const struct usage *usage);

/* False sharing that rivalries cannot show. */
enum sharing_doubt {
    DOUBT_NONE,
    DOUBT_NO_THREADS, /* the samples do not say which thread they are from */
    DOUBT_NEIGHBOURS, /* threads write the same small thing, or several side by side */
};

enum sharing_doubt sharing_doubt_of(const struct usage *usage);
