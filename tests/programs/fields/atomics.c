/* Locked instructions, and a pointer that a callee writes to the stack. */
#include "fields.h"

struct shared {
    long unused;
    _Atomic long references;
    long owner;
};

KEPT static void fetch_shared(struct shared **out)
{
    OBJECTS(struct shared, shared, 1);
    *out = shared; /* = */
}

KEPT static long acquire(void)
{
    struct shared *shared = NULL;

    fetch_shared(&shared);
    shared->references++;                                            /* = shared.references */
    return __atomic_exchange_n(&shared->owner, 1, __ATOMIC_SEQ_CST); /* = shared.owner */
}

PROGRAM
{
    return acquire();
}
