/* A type that only an inlined function knows, behind a pointer to void. */
#include "fields.h"

struct ring {
    long head;
    long unused;
    long tail;
};

static inline __attribute__((always_inline)) long ring_used(const struct ring *ring)
{
    return ring->head - ring->tail; /* = ring.head ring.tail */
}

KEPT static long all_used(void *const *queues, long count)
{
    long sum = 0;

    for (long i = 0; i < count; i++)
        sum = sum * 3 + ring_used(queues[i]);
    return sum;
}

PROGRAM
{
    OBJECTS(struct ring, ring, 1);
    OBJECTS(void *, queues, COUNT);

    for (int i = 0; i < COUNT; i++)
        queues[i] = ring; /* = */
    return all_used(queues, hidden(COUNT));
}
