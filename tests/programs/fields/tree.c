/* A pointer that is chosen by a conditional move. */
#include "fields.h"

struct branch {
    struct branch *lower;
    long key;
    struct branch *higher;
    long payload;
};

KEPT static long search(const struct branch *branch, long key)
{
    long sum = 0;

    while (branch) {
        sum += branch->payload; /* = branch.payload */
        if (key < branch->key)  /* = branch.key */
            branch = branch->lower;
        else
            branch = branch->higher;
    }
    return sum;
}

KEPT static long either(const struct branch *a, const struct branch *b, long which)
{
    return (which ? a : b)->payload; /* = branch.payload */
}

PROGRAM
{
    OBJECTS(struct branch, branches, COUNT);

    for (int i = 1; i < COUNT; i++)
        branches[i - 1].higher = &branches[i]; /* = branch.higher */
    return search(branches, hidden(1)) + either(branches, branches + 1, hidden(1));
}
