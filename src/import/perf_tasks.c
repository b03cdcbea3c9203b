#include "import/perf_tasks.h"

#include "process/cgroups.h"

/* A thread can be sampled for a little after it has exited, so the last few are remembered. */
#define REMEMBERED_EXITS 4096
/* As many as there are pids. */
#define MAX_THREADS (4 * MIB)
#define MAX_REGIONS (8 * MIB)
#define MAX_CGROUPS MIB

/* What its threads share. */
struct recorded_process {
    struct address_space space;
    string_id comm;
    size_t threads;
};

struct recorded_thread {
    uint32_t pid;
    string_id comm;
    bool has_exited;
    /* Of its latest sample, unless `task` is 0. */
    task_id task;
    string_id process_comm;
    uint64_t cgroup_id;
};

struct perf_tasks {
    struct perf_files *files;
    struct catalog *catalog;
    struct map processes, threads; /* by pid, and by tid */
    struct map cgroups;            /* by id, to a string */
    size_t region_count;
    uint32_t exits[REMEMBERED_EXITS];
    size_t exit_count;
};

struct perf_tasks *perf_tasks_new(struct perf_files *files, struct catalog *catalog)
{
    struct perf_tasks *tasks = NEW(struct perf_tasks);

    tasks->files = files;
    tasks->catalog = catalog;
    return tasks;
}

static void unmap_all(struct perf_tasks *tasks, struct recorded_process *process)
{
    tasks->region_count -= process->space.regions.count;
    address_space_free(&process->space);
}

void perf_tasks_free(struct perf_tasks *tasks)
{
    map_for_each (slot, &tasks->processes) {
        unmap_all(tasks, slot->pointer);
        free(slot->pointer);
    }
    map_for_each (slot, &tasks->threads)
        free(slot->pointer);
    map_free(&tasks->processes);
    map_free(&tasks->threads);
    map_free(&tasks->cgroups);
    free(tasks);
}

static void remove_thread(struct perf_tasks *tasks, uint32_t tid)
{
    AUTO_FREE struct recorded_thread *thread = map_get(&tasks->threads, tid);
    struct recorded_process *process = map_get(&tasks->processes, thread->pid);

    map_remove(&tasks->threads, tid);
    if (--process->threads)
        return;
    map_remove(&tasks->processes, thread->pid);
    unmap_all(tasks, process);
    free(process);
}

/* Adds the thread if it is new, and its process too. */
static struct recorded_thread *need_thread(struct perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct recorded_thread *thread = map_get(&tasks->threads, tid);

    if (likely(thread && thread->pid == pid))
        return thread;
    if (thread)
        remove_thread(tasks, tid);

    struct map_entry *slot = map_insert(&tasks->processes, pid);
    struct recorded_process *process = slot->pointer =
        slot->pointer ?: NEW(struct recorded_process);
    process->threads++;
    thread = map_insert(&tasks->threads, tid)->pointer = NEW(struct recorded_thread);
    thread->pid = pid;
    return thread;
}

static struct recorded_process *name_thread(struct perf_tasks *tasks,
                                            const struct perf_entry *entry, string_id comm)
{
    *need_thread(tasks, entry->pid, entry->tid) = (struct recorded_thread){entry->pid, comm};

    struct recorded_process *process = map_get(&tasks->processes, entry->pid);
    if (entry->tid == entry->pid)
        process->comm = comm;
    return process;
}

static void apply_comm(struct perf_tasks *tasks, const struct perf_entry *entry)
{
    struct recorded_process *process =
        name_thread(tasks, entry, catalog_add_string(tasks->catalog, entry->comm));

    if (entry->misc & PERF_RECORD_MISC_COMM_EXEC)
        unmap_all(tasks, process);
}

static void apply_fork(struct perf_tasks *tasks, const struct perf_entry *entry)
{
    const struct recorded_thread *creator = map_get(&tasks->threads, entry->parent.tid);
    struct recorded_process *process = name_thread(tasks, entry, creator ? creator->comm : 0);
    const struct recorded_process *parent = map_get(&tasks->processes, entry->parent.pid);

    if (entry->pid != entry->tid || parent == process)
        return;
    unmap_all(tasks, process);
    /* perf makes up such a fork for each process that is there already. */
    if (parent && !(entry->misc & PERF_RECORD_MISC_FORK_EXEC))
        address_space_copy(&process->space, &parent->space);
    tasks->region_count += process->space.regions.count;
}

static void apply_exit(struct perf_tasks *tasks, uint32_t tid)
{
    uint32_t *slot = &tasks->exits[tasks->exit_count++ % REMEMBERED_EXITS];
    const struct recorded_thread *oldest = map_get(&tasks->threads, *slot);

    if (oldest && oldest->has_exited)
        remove_thread(tasks, *slot);
    *slot = tid;

    struct recorded_thread *thread = map_get(&tasks->threads, tid);
    if (thread)
        thread->has_exited = true;
}

static void apply_mapping(struct perf_tasks *tasks, const struct perf_entry *entry)
{
    if (entry->misc & PERF_RECORD_MISC_MMAP_DATA)
        return;
    need_thread(tasks, entry->pid, entry->tid);

    struct recorded_process *process = map_get(&tasks->processes, entry->pid);
    tasks->region_count -= process->space.regions.count;
    address_space_map(&process->space, &entry->mapping, perf_files_get(tasks->files, entry));
    tasks->region_count += process->space.regions.count;
}

struct error *perf_tasks_apply(struct perf_tasks *tasks, const struct perf_entry *entry)
{
    if (entry->type == PERF_RECORD_COMM)
        apply_comm(tasks, entry);
    else if (entry->type == PERF_RECORD_FORK)
        apply_fork(tasks, entry);
    else if (entry->type == PERF_RECORD_EXIT)
        apply_exit(tasks, entry->tid);
    else if (entry->type != PERF_RECORD_CGROUP)
        apply_mapping(tasks, entry);
    else if (tasks->cgroups.count < MAX_CGROUPS)
        map_insert(&tasks->cgroups, entry->cgroup.id)->number =
            catalog_add_string(tasks->catalog, entry->cgroup.path);

    if (tasks->threads.count > MAX_THREADS || tasks->region_count > MAX_REGIONS)
        return error_with_hint(error_new("it has millions of threads or mappings at once"),
                               "record fewer processes");
    return NULL;
}

static task_id add_task(struct perf_tasks *tasks, struct task task, uint64_t cgroup_id)
{
    struct catalog *catalog = tasks->catalog;
    const struct map_entry *cgroup = map_find(&tasks->cgroups, cgroup_id);

    /* The idle task is never announced. */
    if (!task.comm)
        task.comm = task.process ?: catalog_add_string(catalog, task.tid ? "[unknown]" : "swapper");
    task.process = task.process ?: task.comm;
    task.cgroup = cgroup ? cgroup->number : 0;

    struct cgroup_owner owner = cgroup_owner_of(catalog_string(catalog, task.cgroup));
    task.labels =
        catalog_add_label_text(catalog, catalog_add_label_text(catalog, 0, "pod", owner.pod),
                               "container", owner.container);
    return catalog_add_task(catalog, task);
}

task_id perf_tasks_find(struct perf_tasks *tasks, const struct perf_entry *sample, const char *host)
{
    struct recorded_thread *thread = need_thread(tasks, sample->pid, sample->tid);
    const struct recorded_process *process = map_get(&tasks->processes, sample->pid);

    if (!thread->task || thread->process_comm != process->comm ||
        thread->cgroup_id != sample->sample.cgroup_id) {
        struct task task = {sample->pid, sample->tid, thread->comm, process->comm};

        /* So far into exiting that it has no ids left. */
        if (task.pid == UINT32_MAX || task.tid == UINT32_MAX)
            task = (struct task){.comm = catalog_add_string(tasks->catalog, "[unknown]")};
        task.host = catalog_add_string(tasks->catalog, host ?: "");
        thread->process_comm = process->comm;
        thread->cgroup_id = sample->sample.cgroup_id;
        thread->task = add_task(tasks, task, thread->cgroup_id);
    }
    return thread->task;
}

struct code_map perf_tasks_code(const struct perf_tasks *tasks, uint32_t pid)
{
    const struct recorded_process *process = map_get(&tasks->processes, pid);

    return process ? address_space_code(&process->space) : (struct code_map){0};
}
