/* An intrusive list, whose links are in the middle of each object. */
#include "fields.h"

struct hook {
    struct hook *after;
};

struct job {
    long priority;
    long unused[3];
    struct hook hook;
    long cost;
};

KEPT static long total_cost(const struct hook *hook)
{
    long sum = 0;

    while (hook) {
        const struct job *job = (const void *)((const char *)hook - offsetof(struct job, hook));

        sum += job->priority; /* = job.priority */
        sum ^= job->cost;     /* = job.cost */
        hook = hook->after;   /* = after */
    }
    return sum;
}

PROGRAM
{
    OBJECTS(struct job, jobs, COUNT);

    for (int i = 1; i < COUNT; i++)
        jobs[i - 1].hook.after = &jobs[i].hook; /* = after */
    return total_cost(&jobs->hook);
}
