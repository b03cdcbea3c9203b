#include "export/track_layout.h"

/* Some 36 years. Every time and length is cut to this, so that a few can be added. */
#define MAX_NS ((int64_t)1 << 60)

/* A wait shorter than the period is sampled only now and then, so a thread's life has holes. */
#define WALL_HOLE_PERIODS 3

typedef __int128 wide_ns;

static int64_t bounded(wide_ns time_ns)
{
    return MIN(MAX(time_ns, 0), MAX_NS);
}

static int64_t find_period(const struct tracks *tracks)
{
    AUTO_VECTOR(int64_t) lengths = {0};

    vector_for_each (slice, &tracks->slices) {
        bool follows = slice > tracks->slices.items && slice[-1].track == slice->track;
        int64_t length_ns = tracks->weighs_time ? bounded(slice->weight)
                            : follows           ? slice->end_ns - slice[-1].end_ns
                                                : 0;

        if (length_ns && tracks->has_times && !slice->aged && slice->state <= STATE_RUNNING)
            vector_push(&lengths, length_ns);
    }
    vector_sort(&lengths, compare_int64);
    return lengths.count ? lengths.items[lengths.count / 2] : NS_PER_MS;
}

/* Shares [start, end) among the slices by weight. */
static void spread(struct slice *slices, size_t count, int64_t start_ns, int64_t end_ns)
{
    wide_ns total = 0, before = 0;
    int64_t next_ns = start_ns;

    for (size_t i = 0; i < count; i++)
        total += slices[i].weight;
    for (size_t i = 0; i < count; i++) {
        before += slices[i].weight;
        slices[i].start_ns = next_ns;
        next_ns = total > UINT64_MAX
                      ? start_ns + (end_ns - start_ns) * (before >> 32) / (total >> 32)
                  : total ? start_ns + (end_ns - start_ns) * before / total
                          : end_ns;
        slices[i].end_ns = next_ns;
    }
}

static int64_t natural_length(const struct tracks *tracks, const struct slice *slices, size_t count)
{
    wide_ns weight = 0;

    for (size_t i = 0; i < count; i++)
        weight += slices[i].weight;
    if (tracks->weighs_time)
        return bounded(weight);
    if (tracks->has_times)
        return slices->aged ? MAX_NS : tracks->period_ns;
    if (strcmp(query_info(tracks->tree.query)->events[0].unit ?: "", UNIT_MILLIONTHS) == 0)
        return bounded(weight * NS_PER_US / MILLION);
    return bounded(weight * NS_PER_US);
}

static int64_t aged_interval(const struct tracks *tracks, int64_t time_ns, int64_t coarsest_ns)
{
    vector_for_each (remark, &tracks->remarks)
        if (remark->interval_ns > 0 && time_ns >= remark->start_ns && time_ns < remark->end_ns)
            return remark->interval_ns;
    return coarsest_ns > 0 ? coarsest_ns : NS_PER_SECOND;
}

/* The widest space that is put down to the sampler, and not to the thread's absence. */
static int64_t tolerance(const struct tracks *tracks, const struct slice *slice, int64_t length_ns)
{
    return slice->state == STATE_NONE ? length_ns / 2
                                      : WALL_HOLE_PERIODS * MIN(length_ns, tracks->period_ns);
}

/* Where a sample that claims to start at `start_ns` does. It may lengthen the one before. */
static int64_t join(const struct tracks *tracks, struct slice *slice, int64_t start_ns)
{
    struct slice *previous = slice - 1;

    if (start_ns - previous->end_ns > tolerance(tracks, slice, slice->end_ns - start_ns))
        return start_ns;
    /* The length of a wait was measured, and that of running is only an average. */
    if (slice_waits(slice) && !slice_waits(previous))
        previous->end_ns = MAX(previous->end_ns, start_ns);
    return previous->end_ns;
}

static void lay_out_track(const struct tracks *tracks, struct track *track, int64_t coarsest_ns)
{
    struct slice *end = track->slices + track->count;
    int64_t taken_ns = 0; /* where the previous slice ends */

    for (struct slice *first = track->slices, *next = first; first < end; first = next) {
        int64_t time_ns = first->end_ns;
        while (next < end && next->end_ns == time_ns && next->aged == first->aged)
            next++;

        int64_t length_ns = natural_length(tracks, first, next - first);
        int64_t start_ns = MAX(time_ns, taken_ns);
        if (!tracks->has_times) {
            taken_ns = start_ns + length_ns;
        } else if (first->aged) {
            length_ns = MIN(length_ns, aged_interval(tracks, time_ns, coarsest_ns));
            taken_ns =
                MAX(start_ns, MIN(time_ns + length_ns, next < end ? next->end_ns : INT64_MAX));
        } else {
            start_ns = time_ns - length_ns;
            start_ns = first == track->slices ? start_ns : join(tracks, first, start_ns);
            taken_ns = MAX(time_ns, taken_ns);
        }
        spread(first, next - first, start_ns, taken_ns);
    }
}

void tracks_lay_out(struct tracks *tracks, const struct profile_info *info)
{
    int64_t first_ns = INT64_MAX, lead_ns = 0;

    vector_for_each (slice, &tracks->slices) {
        tracks->has_times |= slice->aged || slice->end_ns != info->start_ns;
        first_ns = MIN(first_ns, slice->end_ns);
    }
    first_ns = MIN(first_ns, info->start_ns);
    vector_for_each (slice, &tracks->slices)
        slice->end_ns = bounded((wide_ns)slice->end_ns - first_ns);
    vector_for_each (remark, &tracks->remarks) {
        remark->start_ns = bounded((wide_ns)remark->start_ns - first_ns);
        remark->end_ns = MAX(bounded((wide_ns)remark->end_ns - first_ns), remark->start_ns);
    }

    tracks->period_ns = find_period(tracks);
    vector_for_each (track, &tracks->list) {
        lay_out_track(tracks, track, info->coverage.interval_ns);
        lead_ns = MAX(lead_ns, -track->slices->start_ns);
    }

    /* The first sample may stand for time before the profile began. */
    tracks->origin_ns = MAX((wide_ns)first_ns - lead_ns, INT64_MIN);
    tracks->length_ns = tracks->has_times ? bounded(info->duration_ns) + lead_ns : 0;
    vector_for_each (slice, &tracks->slices) {
        slice->start_ns += lead_ns;
        slice->end_ns += lead_ns;
        tracks->length_ns = MAX(tracks->length_ns, slice->end_ns);
    }
    vector_for_each (remark, &tracks->remarks) {
        remark->start_ns += lead_ns;
        remark->end_ns += lead_ns;
    }
}
