/* Where samples go. A sink is made for one catalog, which the ids that it is given point into. */
#pragma once

#include "base/error.h"
#include "clock/history.h"
#include "profile/sample.h"

/* Why nothing was sampled for a time. The values are stored in recordings. */
enum gap_cause {
    GAP_NOT_RUNNING = 0, /* no daemon was, or what it wrote has been removed */
    GAP_OVER_BUDGET = 1,
    GAP_NO_ROOM = 2, /* samples were taken, but could not be stored */
    GAP_CAUSE_COUNT,
};

/* [start, end), in which samples have been added up for each `interval_ns` since the Unix epoch. */
struct aged_span {
    int64_t start_ns;
    int64_t end_ns;
    int64_t interval_ns;
};

/* Something that happened beside the samples. */
struct mark {
    enum {
        MARK_ANCHOR, /* comes before the first sample; without one, times are wall-clock times */
        MARK_LOSS,
        MARK_NOTE,
        MARK_LATE_NAME,
        MARK_RATE,
        MARK_GAP,
        MARK_AGED,
        MARK_ROUNDED,
        MARK_ANCESTOR,
        MARK_GUEST_SCALE,
        MARK_PVCLOCK,
        MARK_SETBACK,
    } kind;
    union {
        struct clock_anchor anchor;
        struct {
            int64_t time_ns; /* when it was noticed, in the samples' clock */
            uint64_t samples;
        } loss;
        const char *note; /* one more line for profile_info.notes */
        /* The name of every FRAME_UNNAMED frame at this address, earlier ones included: some
         * runtimes write their JIT map only as they exit. */
        struct {
            const char *object_path; /* of an OBJECT_JIT; no two processes share one */
            uint64_t address;        /* as frame_lookup_address() gives it */
            const char *function;
        } late_name;
        /* From this time on. Weights already allow for it, so it is only there to be shown. */
        struct {
            int64_t time_ns;
            uint64_t millihertz; /* samples in 1,000 s of a busy CPU, for a sample_ratio of 1 */
        } rate;
        struct {
            int64_t start_ns; /* in the samples' clock */
            int64_t end_ns;
            enum gap_cause cause;
        } gap;
        struct aged_span aged; /* since the Unix epoch */
        /* From a scan whose selection had an edge inside an aged interval: what it gives instead.
         */
        struct {
            int64_t since_ns;
            int64_t until_ns;
        } rounded;
        uint64_t ancestor; /* in a file of totals: the identity of a file that it was made of */
        struct guest_scale_change guest_scale;
        struct pvclock_change pvclock;
        /* From a scan: how far in all the clock had been set back when the samples that follow were
         * taken. Adding that to their times puts them in the order in which they happened. */
        int64_t setback_ns;
    };
};

/* Embedded in each implementation. `mark` and `flush` may be NULL. */
struct sink {
    /* Samples come nearly, but not strictly, in time order. */
    struct error *(*add)(struct sink *sink, const struct sample *samples, size_t count);
    struct error *(*mark)(struct sink *sink, const struct mark *mark);
    /* Makes all that came so far last. After it the catalog may be cleared. `now_ns`, in the
     * samples' clock, is how far the profile reaches, with or without samples. */
    struct error *(*flush)(struct sink *sink, int64_t now_ns);
};

/* An `add` for a scan that is only wanted for its marks, its totals or its errors. */
static inline struct error *sink_discard(struct sink *sink, const struct sample *samples,
                                         size_t count)
{
    (void)sink, (void)samples, (void)count;
    return NULL;
}

MUST_CHECK static inline struct error *sink_add(struct sink *sink, const struct sample *samples,
                                                size_t count)
{
    return count ? sink->add(sink, samples, count) : NULL;
}

MUST_CHECK static inline struct error *sink_mark(struct sink *sink, const struct mark *mark)
{
    return sink->mark ? sink->mark(sink, mark) : NULL;
}

MUST_CHECK static inline struct error *sink_flush(struct sink *sink, int64_t now_ns)
{
    return sink->flush ? sink->flush(sink, now_ns) : NULL;
}
