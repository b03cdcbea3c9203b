/* Members at odd offsets, and a stride that is odd too. */
#include "fields.h"

struct __attribute__((packed)) wire {
    char kind;
    int length;
    long stamp;
};

KEPT static long latest(const struct wire *wires, long count)
{
    long sum = 0;

    for (long i = 0; i < count; i++)
        sum = sum * 3 + wires[i].stamp; /* = wire.stamp */
    return sum;
}

PROGRAM
{
    OBJECTS(struct wire, wires, COUNT);

    return latest(wires, hidden(COUNT));
}
