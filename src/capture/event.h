/* Events, as the kernel needs them described. */
#pragma once

#include "capture/event_spec.h"
#include "capture/perf_access.h"
#include "capture/tracing.h"

#define DEFAULT_FREQUENCY 997
#define MAX_FREQUENCY 10000

struct event {
    char *name;       /* what the profile calls it */
    const char *unit; /* of its weights */
    /* What to count and how often; how samples are delivered is left to the engine. */
    struct perf_event_attr attr;
};

/* Looks an event up, and checks that it can be opened. Without a sample_rate, a tracepoint or a
 * call is sampled every time, and anything else `frequency` times a second. `*tracing` is opened
 * when it is first needed. The caller frees `out->name`. */
MUST_CHECK struct error *event_resolve(const struct event_spec *spec, unsigned frequency,
                                       const struct perf_access *access, struct tracing **tracing,
                                       struct event *out);
