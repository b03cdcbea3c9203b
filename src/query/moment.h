/* A time as somebody typed it. What it means can depend on the source and on the chosen clock. */
#pragma once

#include "base/error.h"

/* A zeroed one is an open edge. */
struct moment {
    bool is_date;    /* as parse_time() reads it; but a bare number of ten digits is a Unix time */
    bool is_reading; /* a whole number, in the clock's own unit */
    bool is_seconds; /* a number with a decimal point */
    int64_t date_ns; /* since the Unix epoch */
    int64_t next_ns; /* for a time without a day, when it next comes after `date_ns`; or 0 */
    int64_t number;  /* the reading, or the seconds in nanoseconds */
};

/* [since, until) */
struct time_window {
    struct moment since, until;
};

static inline bool moment_is_set(struct moment moment)
{
    return moment.is_date || moment.is_reading || moment.is_seconds;
}

MUST_CHECK struct error *moment_parse(const char *text, int64_t now_ns, struct moment *out);

/* Sets `edge`, which is one of the window's, once. An end without a day that would come before the
 * start is the next such time, so 03:10 to 03:15 lasts five minutes at 03:12 too. */
MUST_CHECK struct error *time_window_set(struct time_window *window, struct moment *edge,
                                         const char *text, int64_t now_ns);

/* "SINCE..UNTIL", of which either may be left out. */
MUST_CHECK struct error *time_window_parse(const char *text, int64_t now_ns,
                                           struct time_window *out);

/* Whether `until` is before `since`, or with `or_equal` at it, whatever the source. */
bool time_window_is_backwards(struct time_window window, bool or_equal);

/* Whether it can only be a date, and not a reading of some clock. */
bool moment_is_only_date(struct moment moment);

/* On a source with dates, by the wall clock. A number that is no date is nanoseconds since the Unix
 * epoch. Returns `open_ns` for an open edge. */
int64_t moment_date(struct moment moment, int64_t open_ns);
