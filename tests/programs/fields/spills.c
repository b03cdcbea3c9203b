/* More live pointers than there are registers that survive a call. */
#include "fields.h"

struct left {
    long unused;
    long port;
};

struct right {
    long starboard;
    long unused;
};

struct hull {
    struct left *left[4];
    struct right *right[4];
};

KEPT static long balance(const struct hull *hull, long count)
{
    const struct left *a = hull->left[0], *b = hull->left[1], *c = hull->left[2];
    const struct right *d = hull->right[0], *e = hull->right[1], *f = hull->right[2];
    const struct left *g = hull->left[3];
    const struct right *h = hull->right[3];
    long sum = 0;

    while (count--) {
        sum = hidden(sum + a->port + b->port + c->port + g->port); /* = left.port */
        sum = hidden(sum + d->starboard + e->starboard);           /* = right.starboard */
        sum = hidden(sum + f->starboard + h->starboard);           /* = right.starboard */
    }
    return sum;
}

PROGRAM
{
    OBJECTS(struct hull, hull, 1);
    OBJECTS(struct left, left, 1);
    OBJECTS(struct right, right, 1);

    for (int i = 0; i < 4; i++) {
        hull->left[i] = left;
        hull->right[i] = right;
    }
    return balance(hull, hidden(100));
}
