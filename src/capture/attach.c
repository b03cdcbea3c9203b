#include "capture/attach.h"

#include <errno.h>
#include <fcntl.h>

#include "process/cgroups.h"

/* For all CPUs together, and the bounds for one. */
#define SAMPLE_RINGS_SIZE (16 * MIB)
#define MAX_SAMPLE_RING_SIZE (8 * MIB)
#define ROOMY_SAMPLE_RING_SIZE MIB
#define MIN_SAMPLE_RING_SIZE (32 * KIB)
#define NEWS_RING_SIZE (256 * KIB)
#define WAITING_NEWS_SIZE (4 * MIB)

/* For the recording, and for opening what processes map. */
#define SPARE_DESCRIPTORS 8
#define MAX_SEARCHES_FOR_THREADS 8

static struct error *explain_for_process(struct error *error, uint32_t pid)
{
    if (error->code != EACCES && error->code != EPERM)
        return error_wrap(error, "cannot sample process %u", pid);
    error_free(error);
    return forbidden_process(pid);
}

static struct error *explain_for_cpus(struct error *error, const char *what)
{
    if (error->code != EACCES && error->code != EPERM)
        return error_wrap(error, "cannot sample %s", what);
    error_free(error);
    return error_with_hint(error_new("cannot sample %s: permission denied", what),
                           "run as root, or record your own processes with -p");
}

/* Threads that are covered already: by events of their own, or by inheriting some. */
struct coverage {
    struct perf_set *set;
    struct processes *processes;
    struct map threads;
    size_t added;
};

static void read_news(struct coverage *coverage)
{
    perf_set_refresh(coverage->set);
    for (const struct perf_record *news; (news = perf_set_next(coverage->set, INT64_MAX - 1));) {
        if (news->kind == RECORD_LOST)
            processes_mistrust(coverage->processes);
        if (news->kind != RECORD_PROCESS)
            continue;
        processes_apply(coverage->processes, &news->process);
        if (news->process.kind == PROCESS_FORK)
            map_insert(&coverage->threads, news->process.tid);
    }
}

static struct error *cover_process(struct coverage *coverage, uint32_t pid, bool was_asked_for)
{
    AUTO_FREE id_list tids = {0};
    size_t added_before = coverage->added;

    procfs_threads(pid, &tids);
    read_news(coverage);
    vector_for_each (tid, &tids) {
        if (map_find(&coverage->threads, *tid))
            continue;
        map_insert(&coverage->threads, *tid);

        AUTO(error) struct error *error = perf_set_add_thread(coverage->set, *tid);
        if (!error)
            coverage->added++;
        else if (error->code != ESRCH && (was_asked_for || error->code != EACCES))
            return explain_for_process(TAKE(error), pid);
    }
    if (coverage->added > added_before)
        processes_find(coverage->processes, pid, monotonic_now_ns());
    return NULL;
}

/* A thread that is not covered yet can start another behind our back, so search until none has.
 * One that is started in the microseconds between two of its parent's events is covered twice. */
static struct error *cover_families(struct coverage *coverage, const id_list *asked_for)
{
    AUTO_FREE id_list pids = {0};

    vector_for_each (tid, asked_for) {
        struct thread_status status;

        if (!procfs_status(*tid, &status))
            return no_such_process(*tid);
        vector_push(&pids, status.pid);
    }
    for (int search = 0; search < MAX_SEARCHES_FOR_THREADS; search++) {
        size_t added_before = coverage->added;

        procfs_add_descendants(&pids);
        for (size_t i = 0; i < pids.count; i++)
            TRY(cover_process(coverage, pids.items[i], i < asked_for->count));
        if (coverage->added == added_before)
            break;
    }
    return coverage->added || !asked_for->count ? NULL : no_such_process(asked_for->items[0]);
}

static struct error *attach_to_pids(struct perf_set *set, const id_list *pids,
                                    struct processes *processes)
{
    struct coverage coverage = {set, processes};
    struct error *error = cover_families(&coverage, pids);

    map_free(&coverage.threads);
    return error;
}

static struct error *attach_to_cpus(struct perf_set *set, const char *cgroup,
                                    struct processes *processes)
{
    AUTO_FREE char *directory = NULL;
    AUTO_FREE id_list pids = {0};
    AUTO_CLOSE int fd = -1;

    if (cgroup) {
        TRY(cgroup_find_directory(cgroup, &directory));
        fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            return error_from_errno("cannot open %s", directory);
    }

    struct error *error = perf_set_add_cgroup(set, fd);
    /* Some kernels give a cgroup no perf events until a controller has first been enabled. */
    if (error && error->code == ENOENT && cgroup)
        error = error_with_hint(error, "enable any controller, as with 'echo +pids >"
                                       "/sys/fs/cgroup/cgroup.subtree_control', and try again");
    if (error)
        return explain_for_cpus(error, directory ?: "all CPUs");

    if (cgroup)
        cgroup_list_processes(directory, &pids);
    else
        procfs_processes(&pids);
    vector_for_each (pid, &pids)
        processes_find(processes, *pid, monotonic_now_ns());
    return NULL;
}

static struct error *check_spare_descriptors(void)
{
    int fds[SPARE_DESCRIPTORS];
    size_t count = 0;

    while (count < SPARE_DESCRIPTORS && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;

    struct error *error = count < SPARE_DESCRIPTORS ? error_from_errno("cannot sample") : NULL;
    while (count)
        close(fds[--count]);
    return error;
}

static struct error *attach_as_planned(const struct target *target,
                                       const struct perf_set_plan *plan,
                                       struct processes *processes, struct perf_set **out)
{
    AUTO(perf_set) struct perf_set *set = perf_set_new(plan);

    if (target->kind == TARGET_COMMAND) {
        struct error *error = perf_set_add_thread(set, target->pids.items[0]);

        if (error)
            return error_wrap(error, "cannot sample the command");
    } else if (target->kind == TARGET_PIDS) {
        TRY(attach_to_pids(set, &target->pids, processes));
    } else {
        TRY(attach_to_cpus(set, target->kind == TARGET_CGROUP ? target->cgroup : NULL, processes));
    }
    TRY(check_spare_descriptors());
    *out = TAKE(set);
    return NULL;
}

struct error *attach(const struct target *target, struct perf_set_plan *plan,
                     struct processes *processes, struct perf_set **out)
{
    size_t cpu_count = cpus_online_count();

    plan->starts_on_exec = target->kind == TARGET_COMMAND;
    plan->has_small_stacks = plan_uses_sample_rings(plan) && !plan->is_metered;
    plan->sample_ring_size = plan->is_metered ? 2 * ROOMY_SAMPLE_RING_SIZE : MAX_SAMPLE_RING_SIZE;
    while (plan->sample_ring_size > ROOMY_SAMPLE_RING_SIZE &&
           plan->sample_ring_size * cpu_count > SAMPLE_RINGS_SIZE)
        plan->sample_ring_size /= 2;

    /* News that waits needs more room: a parallel build makes 100 KB a second on each CPU. */
    size_t news_ring_size = NEWS_RING_SIZE;
    while (plan->is_metered && 2 * news_ring_size * cpu_count <= WAITING_NEWS_SIZE)
        news_ring_size *= 2;

    for (;;) {
        plan->news_ring_size = MIN(news_ring_size, plan->sample_ring_size / 2);

        AUTO(error) struct error *error = attach_as_planned(target, plan, processes, out);
        if (!error)
            return NULL;
        if (error->code == ENOMEM && plan->sample_ring_size > MIN_SAMPLE_RING_SIZE)
            plan->sample_ring_size /= 2;
        else if (error->code == EMFILE && plan->has_small_stacks)
            plan->has_small_stacks = false;
        else if (error->code == ENOMEM)
            return error_with_hint(
                TAKE(error),
                "raise the limit on locked memory (ulimit -l), or stop your other profilers");
        else if (error->code == EMFILE)
            return error_with_hint(TAKE(error), "raise the limit on open files (ulimit -n)");
        else
            return TAKE(error);
        processes_mistrust(processes);
    }
}

bool plan_is_cramped(const struct perf_set_plan *plan)
{
    return plan_uses_sample_rings(plan) && plan->sample_ring_size < ROOMY_SAMPLE_RING_SIZE;
}
