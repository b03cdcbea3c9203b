/* perf_event_open(): what it will do for us, and why when it will not. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

/* The descriptor is close-on-exec. -1 with errno set. */
int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags);

/* Whether an event can be opened on this thread; if not, errno says why. */
bool perf_event_can_open(const struct perf_event_attr *attr);

struct perf_access {
    bool kernel;      /* samples may be taken in the kernel */
    bool cgroup_ids;  /* samples can say which cgroup they are from */
    bool counts_lost; /* PERF_FORMAT_LOST */
};

/* Finds out by trying. Fails, with the cause and the cure, if the call is refused altogether. */
MUST_CHECK struct error *perf_access_probe(struct perf_access *out);

bool perf_has_hardware_counters(void);

/* kernel.perf_event_paranoid, or INT64_MIN if there is no such setting. */
int64_t perf_paranoia(void);
