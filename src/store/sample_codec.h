/* The contents of a CHUNK_SAMPLES, and of the chunks of totals. */
#pragma once

#include "profile/sample.h"
#include "store/column.h"

#define MAX_CHUNK_SAMPLES MAX_COLUMN_VALUES

/* How many there are of each thing that a sample points to. */
struct sample_limits {
    uint32_t stacks, tasks, events;
};

static inline bool sample_is_valid(const struct sample *sample, struct sample_limits limits)
{
    return sample->stack < limits.stacks && sample->task < limits.tasks &&
           sample->event < limits.events && sample->state < STATE_COUNT && sample->count > 0;
}

/* Encodes from 1 to MAX_CHUNK_SAMPLES valid samples, and sets the times in `header`. */
void samples_encode(const struct sample *samples, size_t count, struct chunk_header *header,
                    struct chunk_body *out);

/* `samples` must have room for MAX_CHUNK_SAMPLES. On success they are all valid, in the order in
 * which they were encoded, and within the times in `header`. */
MUST_CHECK struct error *samples_decode(struct bytes body, const struct chunk_header *header,
                                        struct sample_limits limits, struct sample *samples,
                                        size_t *out_count);

/* The same pair for totals, which share one time. They are smallest when they are in order of task,
 * event, state and stack. */
void totals_encode(const struct sample *samples, size_t count, struct chunk_header *header,
                   struct chunk_body *out);
MUST_CHECK struct error *totals_decode(struct bytes body, const struct chunk_header *header,
                                       struct sample_limits limits, struct sample *samples,
                                       size_t *out_count);

/* While the rate holds still, every sample weighs the same `unit`. So a total's weight is stored as
 * its excess over that, as a zigzag number, and a total that has one sets the next unit. */
static inline uint64_t weight_to_excess(uint64_t *unit, uint64_t weight, uint32_t count)
{
    uint64_t excess = weight - *unit * count;

    if (excess)
        *unit = weight / count;
    return excess << 1 ^ -(excess >> 63);
}

static inline uint64_t weight_from_excess(uint64_t *unit, uint64_t excess, uint32_t count)
{
    uint64_t weight = *unit * count + (excess >> 1 ^ -(excess & 1));

    if (excess)
        *unit = weight / count;
    return weight;
}
