/* The contents of a CHUNK_SAMPLES. */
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
