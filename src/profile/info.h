/* What is known about a profile as a whole. */
#pragma once

#include "clock/face.h"
#include "profile/coverage.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_COUNT "count"
/* Of a count: the unit of a foreign file whose counts have fractions. */
#define UNIT_MILLIONTHS "millionths"
#define MILLION 1000000

struct event_info {
    char *name; /* its label, if it was given one */
    char *unit;
    uint64_t samples;
    uint64_t weight;
};

/* Owns its strings. A zeroed one is empty, and a string is NULL where it is not known. */
struct profile_info {
    char *engine;
    char *host;
    char *target;         /* the command line, "pid 41", "cgroup /a/b" or "all CPUs" */
    char *kernel_release; /* as `uname -r` prints it */
    bool kernel;          /* whether time in the kernel was sampled */
    bool unfinished;      /* its writer is still running, or was killed */
    int64_t start_ns;     /* by `clock`, as all the times of its samples and marks are */
    int64_t duration_ns;
    uint64_t samples;
    uint64_t lost;      /* taken, but dropped before they could be read */
    uint64_t truncated; /* kept, with "[truncated]" as their root */
    size_t event_count;
    struct event_info events[MAX_EVENTS];
    VECTOR(char *) notes;     /* what the profile lacks, a line each */
    struct coverage coverage; /* known only to a query, after a scan */
    struct clock_face clock;
    struct clock_quality clock_quality;
};

/* Whether the event is in UNIT_MILLIONTHS, whose weights are shown as counts with a fraction. */
bool event_has_fractions(const struct event_info *event);

struct exact_weight {
    char text[24];
};

/* Exactly, for programs to read: "12", or "334.618" if the event has fractions. */
struct exact_weight exact_weight(const struct event_info *event, uint64_t weight);

#define EARLIEST_DATE_NS (3650 * DAY_NS)

/* Some foreign files have no times at all. Others count them from when their machine started, which
 * makes them look like times in the 1970s. */
static inline bool profile_has_times(const struct profile_info *info)
{
    return info->start_ns || info->duration_ns;
}

static inline bool profile_has_dates(const struct profile_info *info)
{
    return info->clock.id == CLOCK_ID_REALTIME && info->start_ns > EARLIEST_DATE_NS;
}

bool profile_has_event(const struct profile_info *info, const char *name);

/* Adds a line unless it is there already. */
void profile_info_add_note(struct profile_info *info, const char *line);

/* The index of the event with this name, which is added, with no samples, if it is new. Returns -1
 * if there is no room for it, or if the name is taken by an event of another unit. */
int profile_info_add_event(struct profile_info *info, const struct event_info *event);

/* Takes the descriptions that `to` lacks, and the events, but no notes or totals. Returns false if
 * profile_info_add_event() refused one. */
bool profile_info_describe(struct profile_info *to, const struct profile_info *from);

/* Leaves an empty one. */
void profile_info_free(struct profile_info *info);
