/* Adds a batch of a store's files up into one coarser file, in small steps. The files stay: once
 * the coarser one is there, growing old is only a matter of removing them. */
#pragma once

#include "store/shelf.h"

struct ageing;

/* What one ageing learns for the next. Start from a zeroed one. */
struct ageing_habit {
    unsigned splits[TIER_COUNT]; /* how often the stacks had to be halved to fit in memory */
};

/* Starts on the oldest batch that is due, or returns NULL. `shelf` and `habit` must outlive the
 * result.
 */
struct ageing *ageing_start(struct shelf *shelf, struct ageing_habit *habit, int64_t now_ns);

/* Works for a few milliseconds at most, and sets `done` once the new file is on the shelf. A file
 * that cannot be read is marked as damaged. After an error, only free the ageing. */
MUST_CHECK struct error *ageing_step(struct ageing *ageing, bool *done);

/* Leaves no trace unless it was done. Accepts NULL. */
void ageing_free(struct ageing *ageing);
