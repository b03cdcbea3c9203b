/* The one sample type. */
#pragma once

#include "profile/catalog.h"

#define MAX_EVENTS 16

/* The values are stored in recordings. */
enum thread_state {
    STATE_NONE = 0, /* the event does not say */
    STATE_RUNNING = 1,
    STATE_RUNNABLE = 2,
    STATE_SLEEPING = 3,
    STATE_IO = 4,
    STATE_COUNT,
};

/* "running", "runnable", "sleeping" or "io"; NULL for any other value. */
const char *thread_state_name(unsigned state);
/* STATE_NONE for any other name. */
enum thread_state thread_state_named(const char *name);

/* One sample, or the sum of several that differ only in time. */
struct sample {
    int64_t time_ns; /* monotonic from an engine, since the Unix epoch from a source */
    uint64_t weight; /* in the event's unit */
    uint32_t count;  /* how many samples this stands for */
    stack_id stack;
    task_id task;
    uint8_t event; /* index into profile_info.events */
    uint8_t state; /* enum thread_state */
    bool aged;     /* it is the total of an interval, whose start is its time */
    bool repeats;  /* it is a further value of a sample that was given under another event */
};

static inline bool same_series(const struct sample *a, const struct sample *b)
{
    return a->task == b->task && a->event == b->event && a->state == b->state;
}

/* Adds `sample` to `sum`, unless it is of another series or the sum would overflow. */
static inline bool sample_absorb(struct sample *sum, const struct sample *sample)
{
    if (!same_series(sum, sample) || sum->count > UINT32_MAX - sample->count ||
        sum->weight > UINT64_MAX - sample->weight)
        return false;
    sum->count += sample->count;
    sum->weight += sample->weight;
    return true;
}
