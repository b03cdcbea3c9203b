#include "daemon/cgroup_watch.h"

#include <sys/stat.h>

#include "clock/anchor.h"
#include "process/cgroups.h"

#define CHECK_INTERVAL_NS (500 * NS_PER_MS)

static ino_t id_of(const char *directory)
{
    struct stat status;

    return stat(directory, &status) == 0 ? status.st_ino : 0;
}

struct error *cgroup_watch_start(struct cgroup_watch *watch, const struct target *target)
{
    if (target->kind != TARGET_CGROUP)
        return NULL;
    TRY(cgroup_find_directory(target->cgroup, &watch->directory));
    watch->id = id_of(watch->directory);
    return NULL;
}

enum cgroup_change cgroup_watch_check(struct cgroup_watch *watch)
{
    int64_t now_ns = monotonic_now_ns();
    ino_t before = watch->id;

    if (!watch->directory || now_ns - watch->checked_ns < CHECK_INTERVAL_NS)
        return CGROUP_SAME;
    watch->checked_ns = now_ns;
    watch->id = id_of(watch->directory);
    if (watch->id == before)
        return CGROUP_SAME;
    return watch->id ? CGROUP_NEW : CGROUP_GONE;
}

void cgroup_watch_free(struct cgroup_watch *watch)
{
    free(watch->directory);
    *watch = (struct cgroup_watch){0};
}
