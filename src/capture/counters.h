/* The names of software and hardware events. */
#pragma once

#include <linux/perf_event.h>

#include "base/compiler.h"

/* One of the events that the kernel gives the same name on every machine. */
struct generic_event {
    const char *name;
    const char *alias; /* or NULL */
    const char *description;
    uint64_t config;
    uint32_t type;
    bool only_in_kernel;
};

/* Ends with a zeroed one. */
extern const struct generic_event generic_events[];

/* In any letter case. NULL if it is not one. */
const struct generic_event *generic_event_find(const char *name);

/* Sets the type and configuration for an event of this CPU, as libpfm4 names it. */
bool cpu_event_encode(const char *name, struct perf_event_attr *attr);

/* Whether it is a hardware event of this or any other CPU. */
bool event_needs_counters(const char *name);

typedef void event_visitor(void *context, const char *name, const char *description);

/* Visits each event of this CPU, with each of its unit masks. */
void cpu_events_list(event_visitor *visit, void *context);
