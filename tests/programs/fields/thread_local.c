/* A thread's own variables. */
#include "fields.h"

struct tally {
    long unused;
    long calls;
    long by_kind[8];
};
__thread struct tally own_tally;

KEPT static long count_call(long kind)
{
    own_tally.by_kind[kind]++; /* = tally.by_kind[] */
    return ++own_tally.calls;  /* = tally.calls */
}

PROGRAM
{
    return count_call(hidden(2));
}
