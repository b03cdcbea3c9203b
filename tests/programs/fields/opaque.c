/* A struct that this file only declares: list.c defines it. */
#include "fields.h"

struct link;

struct holder {
    long unused;
    struct link *first;
};

KEPT static long first_weight(const struct holder *holder)
{
    return ((const long *)holder->first)[7]; /* = holder.first link.weight */
}

PROGRAM
{
    OBJECTS(struct holder, holder, 1);
    OBJECTS(long, words, 8);

    holder->first = (struct link *)words;
    return first_weight(holder);
}
