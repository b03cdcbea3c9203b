#include "store/batching.h"

#define MAX_BATCH_FILES 64
#define BATCHES_PER_STORE 8
/* Names are rounded outwards, and samples come a little late. More means that the clock stepped. */
#define MAX_OVERLAP_NS (15 * NS_PER_SECOND)

/* Files whose middles are in one stretch of this length go together. */
static int64_t stretch_ns(enum tier tier, struct batch_limits limits)
{
    int64_t longest_ns = MAX(limits.keep_ns / FILES_PER_KEEP, NS_PER_SECOND);

    return MIN(tier == TIER_SAMPLES ? HOUR_NS : DAY_NS, longest_ns);
}

static int64_t middle_of(const struct period *period)
{
    return period->start_ns + (period->end_ns - period->start_ns) / 2;
}

static bool continues(const struct period *earlier, const struct period *later, int64_t length_ns)
{
    return !later->open && !later->damaged && later->first == earlier->last + 1 &&
           later->start_ns > earlier->end_ns - MAX_OVERLAP_NS &&
           middle_of(later) / length_ns == middle_of(earlier) / length_ns;
}

/* Returns whether the batch that starts at `index` is complete. Sets `index` to the file after it.
 */
static bool gather(const struct periods *periods, struct batch_limits limits, size_t *index,
                   struct periods *batch)
{
    const struct period *latest = &periods->items[*index];
    int64_t length_ns = stretch_ns(latest->tier, limits);

    for (uint64_t bytes = 0;; latest = &periods->items[*index]) {
        vector_push(batch, *latest);
        bytes += latest->bytes;
        *index = periods_skip(periods, *index);
        if (bytes >= limits.store_bytes / BATCHES_PER_STORE || batch->count == MAX_BATCH_FILES)
            return true;
        if (*index == periods->count)
            return limits.now_ns / length_ns != middle_of(latest) / length_ns;

        const struct period *next = &periods->items[*index];
        if (!continues(latest, next, length_ns) || next->tier > latest->tier)
            return true;
        if (next->tier < latest->tier)
            return false;
    }
}

/* Only files with no detail left, since a joined file's detail would be of use only while all of it
 * was there. Their sizes must be alike, or a large one would be written again and again. */
static bool gather_pair(const struct periods *periods, struct batch_limits limits, size_t *index,
                        struct periods *batch)
{
    const struct period *earlier = &periods->items[*index], *later = earlier + 1;

    *index = periods_skip(periods, *index);
    if (*index == periods->count || later != &periods->items[*index] || later->tier != TIER_HOURS ||
        periods_skip(periods, *index) != *index + 1 ||
        !continues(earlier, later, stretch_ns(TIER_HOURS, limits)) ||
        earlier->bytes > 2 * later->bytes ||
        earlier->bytes + later->bytes > 2 * limits.store_bytes / BATCHES_PER_STORE)
        return false;
    vector_push(batch, *earlier);
    vector_push(batch, *later);
    return true;
}

enum tier batch_choose(const struct periods *periods, struct batch_limits limits,
                       struct periods *batch)
{
    for (size_t index = 0; index < periods->count;) {
        const struct period *period = &periods->items[index];

        if (period->open || period->damaged)
            index = periods_skip(periods, index);
        else if ((period->tier == TIER_HOURS ? gather_pair : gather)(periods, limits, &index,
                                                                     batch))
            return MIN(period->tier + 1, TIER_HOURS);
        batch->count = 0;
    }
    return TIER_SAMPLES;
}
