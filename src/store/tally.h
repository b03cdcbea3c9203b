/* Adds up samples that differ only in time, in little memory: the sums are kept sorted and packed,
 * at about four bytes each, and new samples are merged in a batch at a time. */
#pragma once

#include "base/buffer.h"
#include "profile/sample.h"

#define TALLY_BATCH 16384
#define MAX_TALLY_TASKS (1 << 24)

struct tally_row {
    uint64_t key; /* task, event, state and stack, in that order of significance */
    uint64_t weight;
    uint32_t count;
};

/* A zeroed one is empty, and freeing one leaves it so. */
struct tally {
    VECTOR(struct tally_row) batch;
    struct buffer packed;
};

/* A position among a tally's sums, which lasts until the tally changes. */
struct tally_reader {
    struct cursor in;
    uint64_t key, unit;
};

static inline bool tally_is_empty(const struct tally *tally)
{
    return !tally->batch.count && !tally->packed.size;
}

/* Takes a valid sample, whose task is below MAX_TALLY_TASKS. */
void tally_add(struct tally *tally, const struct sample *sample);

/* Adds all of `from` to `to`, and empties it. */
void tally_move(struct tally *to, struct tally *from);

struct tally_reader tally_start_reading(struct tally *tally);

/* Gives the next sums, at most `room` of them, in the order of the keys and with `time_ns`. One
 * that would overflow is split. Returns how many there were. */
size_t tally_read(struct tally_reader *reader, int64_t time_ns, struct sample *out, size_t room);

void tally_free(struct tally *tally);
