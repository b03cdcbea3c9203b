/* Indexing that becomes a pointer with a stride, or a multiplication by shifts. */
#include "fields.h"

struct particle {
    double unused;
    long mass;
    int charge;
    char gap[36];
};

KEPT static long in_order(const struct particle *particles, long count)
{
    long sum = 0;

    for (long i = 0; i < count; i++)
        sum += particles[i].mass; /* = particle.mass */
    return sum;
}

KEPT static long backwards(const struct particle *particles, int count)
{
    long sum = 0;

    while (count--)
        sum = sum * 3 + particles[count].charge; /* = particle.charge */
    return sum;
}

KEPT static long at(const struct particle *particles, int index)
{
    return particles[index + 1].charge; /* = particle.charge */
}

PROGRAM
{
    OBJECTS(struct particle, particles, COUNT);

    return in_order(particles, hidden(COUNT)) + backwards(particles, hidden(COUNT)) +
           at(particles, hidden(1));
}
