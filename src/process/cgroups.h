/* Control groups (v2): finding them, and naming the ids that samples carry. */
#pragma once

#include "base/map.h"
#include "process/procfs.h"

/* Where the hierarchy is mounted, which the caller frees, or NULL. */
char *cgroup_mount_point(void);

/* The directory of a cgroup that is given as one, or by its path in the hierarchy. */
MUST_CHECK struct error *cgroup_find_directory(const char *path, char **out);

/* Appends the processes in a cgroup's directory and below it. */
void cgroup_list_processes(const char *directory, id_list *out);

/* What container runtimes and Kubernetes put into a cgroup's path; "" where they did not. */
struct cgroup_owner {
    char container[65];
    char pod[37];
};

struct cgroup_owner cgroup_owner_of(const char *path);

/* A zeroed one is empty. */
struct cgroup_names {
    struct map by_id;
    char *mount_point;
};

/* For a cgroup that was just created, and may be gone by the time it is asked for. */
void cgroup_names_learn(struct cgroup_names *names, uint64_t id, const char *path);

/* The path of the cgroup in which thread `tid` was sampled, or "". It lasts until the next call. */
const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, uint32_t tid);

void cgroup_names_free(struct cgroup_names *names);
