/* An event as it is written after -e: NAME[,OPTION]... */
#pragma once

#include "base/error.h"

struct event_spec {
    char *name;
    char *label;           /* or NULL */
    uint64_t sample_rate;  /* one sample for this many events; 0 to go by the frequency */
    uint64_t sample_ratio; /* divides the frequency; at least 1 */
    bool precise;
    const char *origin; /* for errors, as in "FILE:LINE"; not owned, and may be NULL */
};

/* Checks the form only. Options may be in any letter case, with spaces around them. On failure
 * `out` must still be freed. */
MUST_CHECK struct error *event_spec_parse(const char *text, struct event_spec *out);

/* Leaves a zeroed one. */
void event_spec_free(struct event_spec *spec);
