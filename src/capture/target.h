/* What to sample. Threads and children, present and future, are included. */
#pragma once

#include "process/procfs.h"

struct target {
    enum {
        TARGET_COMMAND, /* one pid, which is waiting to exec; sampling starts when it does */
        TARGET_PIDS,
        TARGET_CGROUP,
        TARGET_ALL,
    } kind;
    id_list pids;
    const char *cgroup; /* as cgroup_find_directory() takes it */
};
