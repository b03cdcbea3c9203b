/* A pointer that is loaded from the object that it pointed to. */
#include "fields.h"

struct link {
    long unused;
    struct link *next;
    char gap[40];
    long weight;
};

KEPT static long walk(const struct link *link)
{
    long sum = 0;

    while (link) {
        sum += link->weight; /* = link.weight */
        link = link->next;   /* = link.next */
    }
    return sum;
}

PROGRAM
{
    OBJECTS(struct link, links, COUNT);

    for (int i = 1; i < COUNT; i++)
        links[i - 1].next = &links[i]; /* = link.next */
    return walk(links);
}
