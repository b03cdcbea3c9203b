#include "process/namer.h"

#include <inttypes.h>

#include "base/file.h"
#include "process/cgroups.h"

/* A frame of the previous stack. The next usually starts the same way. */
struct step_from_root {
    uint64_t place;        /* the address in its module, and a bit for is_return */
    uint32_t table_serial; /* 0 for a frame that is not to be reused */
    stack_id stack;
};

struct namer {
    struct processes *processes;
    struct catalog *catalog;
    uint32_t generation; /* of the catalog, when the remembered ids were made */
    const struct origin *origin;
    struct unwinder *unwinder;
    struct kernel_frames *kernel; /* or NULL */
    struct cgroup_names cgroups;
    struct unwound_frame frames[MAX_STACK_FRAMES];
    struct step_from_root previous[MAX_STACK_FRAMES];
    size_t previous_count;
};

struct namer *namer_new(struct processes *processes, struct catalog *catalog,
                        struct namer_options options)
{
    struct namer *namer = NEW(struct namer);

    namer->processes = processes;
    namer->catalog = catalog;
    namer->generation = catalog->generation;
    namer->origin = options.origin;
    namer->unwinder = unwinder_new();
    namer->kernel = options.kernel ? kernel_frames_new(options.describer) : NULL;
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    cgroup_names_free(&namer->cgroups);
    kernel_frames_free(namer->kernel);
    unwinder_free(namer->unwinder);
    free(namer);
}

bool namer_can_name_kernel(const struct namer *namer)
{
    return !namer->kernel || kernel_frames_have_names(namer->kernel);
}

void namer_learn_cgroup(struct namer *namer, uint64_t id, const char *path)
{
    cgroup_names_learn(&namer->cgroups, id, path);
}

static const struct thread_labels *find_labels(const struct process *process, struct thread *thread,
                                               const struct raw_sample *raw)
{
    struct labels *labels = label_log_labels(process->label_log);
    struct thread_status status;

    if (!thread->inner_tid)
        thread->inner_tid =
            label_log_is_nested(process->label_log) && procfs_status(raw->tid, &status)
                ? status.inner_tid
                : raw->tid;
    /* A waiting thread is looked at ahead of the samples that are still in the rings. */
    if (raw->state == STATE_NONE && raw->user_mode != USER_NONE)
        labels_advance(labels, raw->time_ns);
    return labels_of_thread(labels, thread->inner_tid, raw->time_ns);
}

static task_id name_task(struct namer *namer, struct process *process, const struct raw_sample *raw)
{
    struct thread *thread = process_find_thread(process, raw->tid);
    const struct thread_labels *own =
        unlikely(process->label_log) ? find_labels(process, thread, raw) : NULL;
    uint64_t labels_version = own ? own->version : 0;

    if (likely(thread->task && thread->cgroup_id == raw->cgroup_id &&
               thread->labels_version == labels_version))
        return thread->task;

    struct catalog *catalog = namer->catalog;
    const char *cgroup = cgroup_names_find(&namer->cgroups, raw->cgroup_id, raw->tid);
    struct cgroup_owner owner = cgroup_owner_of(cgroup);
    struct task task = {raw->pid, raw->tid};

    task.comm = catalog_add_string(catalog, thread->comm);
    task.process = catalog_add_string(catalog, process->comm);
    task.cgroup = catalog_add_string(catalog, cgroup);
    task.host = catalog_add_string(catalog, namer->origin->host);
    for (size_t i = 0; i < namer->origin->label_count; i++)
        task.labels = catalog_add_label_text(catalog, task.labels, namer->origin->labels[i].key,
                                             namer->origin->labels[i].value);
    task.labels = catalog_add_label_text(catalog, task.labels, "pod", owner.pod);
    task.labels = catalog_add_label_text(catalog, task.labels, "container", owner.container);
    for (size_t i = 0; own && i < WIRE_LABELS_PER_THREAD; i++)
        task.labels =
            catalog_add_label_text(catalog, task.labels, own->labels[i].key, own->labels[i].value);
    thread->cgroup_id = raw->cgroup_id;
    thread->labels_version = labels_version;
    return thread->task = catalog_add_task(catalog, task);
}

/* Without a `function`, the frame is called "FILE+0xADDRESS" after `file` and `start`. */
struct frame_name {
    const char *function;
    const char *file;
    uint64_t start;
};

static frame_id add_frame(struct catalog *catalog, struct object object, uint64_t address,
                          bool is_return, struct frame_name name)
{
    struct frame frame = {address, .flags = is_return ? FRAME_RETURN : 0};
    AUTO_FREE char *stand_in = NULL;

    if (!name.function) {
        stand_in = xasprintf("%s+0x%" PRIx64, name.file, name.start);
        frame.flags |= FRAME_UNNAMED;
    }
    frame.object = catalog_add_object(catalog, object);
    frame.function = catalog_add_string(catalog, name.function ?: stand_in);
    return catalog_add_frame(catalog, frame);
}

static frame_id name_in_module(struct catalog *catalog, const struct code_region *region,
                               uint64_t address, bool is_return)
{
    struct module *module = region->owner;
    struct object object = {catalog_add_string(catalog, module->path)};
    struct frame_name name = {.file = path_base_name(module->path), .start = address};
    struct symbol symbol;

    if (region->table) {
        object.kind = OBJECT_ELF;
        object.build_id = catalog_add_string(catalog, binary_id(module->binary));
        if (module_find_symbol(module, address - is_return, &symbol))
            name.function = symbol.name;
        else
            unwind_table_function_start(region->table, address - is_return, &name.start);
    }
    return add_frame(catalog, object, address, is_return, name);
}

static inline frame_id find_in_module(struct catalog *catalog, const struct unwound_frame *frame)
{
    struct module *module = frame->region->owner;
    uint64_t address = frame->runtime_address - frame->region->bias;
    struct map_entry *known = map_insert(&module->frames, address << 1 | frame->is_return);

    if (unlikely(!known->number))
        known->number = name_in_module(catalog, frame->region, address, frame->is_return);
    return known->number;
}

frame_id name_module_frame(struct catalog *catalog, const struct unwound_frame *frame)
{
    return find_in_module(catalog, frame);
}

static frame_id name_generated(struct namer *namer, struct process *process,
                               const struct unwound_frame *frame, int64_t time_ns)
{
    uint64_t address = frame->runtime_address;
    struct frame_name name = {
        processes_find_generated(namer->processes, process, address - frame->is_return, time_ns),
        "[jit]",
        address,
    };
    struct object object = {catalog_add_string(namer->catalog, jit_object_path(process->jit)),
                            .kind = OBJECT_JIT};

    return add_frame(namer->catalog, object, address, frame->is_return, name);
}

static inline frame_id name_frame(struct namer *namer, struct process *process,
                                  const struct unwound_frame *frame, int64_t time_ns)
{
    const struct code_region *region = frame->region;

    if (unlikely(!region))
        return add_frame(namer->catalog,
                         (struct object){catalog_add_string(namer->catalog, "[unknown]")},
                         frame->runtime_address, false,
                         (struct frame_name){NULL, "[unknown]", frame->runtime_address});
    if (unlikely(!region->owner))
        return name_generated(namer, process, frame, time_ns);
    return find_in_module(namer->catalog, frame);
}

/* A handler's frames go above those that it interrupted, as a signal handler's do. */
static struct unwind_result walk_enclave(struct namer *namer, struct code_map map,
                                         const struct raw_sample *raw)
{
    struct thread_image level = raw->user;
    struct unwind_result walk =
        unwind_stack(namer->unwinder, map, &level, namer->frames, MAX_STACK_FRAMES);

    for (size_t i = 0; i < raw->interrupted_count && walk.end == UNWIND_WHOLE; i++) {
        size_t count = walk.count;

        level.registers = raw->interrupted[i];
        walk = unwind_stack(namer->unwinder, map, &level, namer->frames + count,
                            MAX_STACK_FRAMES - count);
        walk.count += count;
    }
    return walk;
}

static struct unwind_result walk_user_stack(struct namer *namer, const struct process *process,
                                            const struct raw_sample *raw)
{
    struct code_map map = address_space_code(&process->space);
    uint64_t pc = raw->user.registers.value[REG_PC];

    switch (raw->user_mode) {
    case USER_NATIVE:
        return unwind_stack(namer->unwinder, map, &raw->user, namer->frames,
                            MAX_STACK_FRAMES - raw->kernel_count);
    case USER_ENCLAVE:
        return walk_enclave(namer, map, raw);
    case USER_FOREIGN:
    case USER_ADDRESS:
        namer->frames[0] = (struct unwound_frame){pc, code_map_find(map, pc)};
        return (struct unwind_result){1,
                                      raw->user_mode == USER_ADDRESS ? UNWIND_WHOLE : UNWIND_LOST};
    default:
        return (struct unwind_result){0, raw->kernel_count ? UNWIND_WHOLE : UNWIND_LOST};
    }
}

static stack_id name_user_stack(struct namer *namer, struct process *process,
                                struct unwind_result walk, int64_t time_ns)
{
    bool is_whole = walk.end == UNWIND_WHOLE;
    stack_id stack = is_whole ? 0 : catalog_truncated_root(namer->catalog);
    size_t reusable = is_whole ? namer->previous_count : 0;

    for (size_t depth = 0; depth < walk.count; depth++) {
        const struct unwound_frame *frame = &namer->frames[walk.count - 1 - depth];
        struct step_from_root *previous = &namer->previous[depth], step = {0};

        if (frame->region && frame->region->table) {
            step.place = (frame->runtime_address - frame->region->bias) << 1 | frame->is_return;
            step.table_serial = unwind_table_serial(frame->region->table);
        }
        if (depth >= reusable || !step.table_serial || step.place != previous->place ||
            step.table_serial != previous->table_serial) {
            reusable = 0;
            step.stack = catalog_add_stack(namer->catalog, stack,
                                           name_frame(namer, process, frame, time_ns));
            *previous = step;
        }
        stack = previous->stack;
    }
    namer->previous_count = is_whole ? walk.count : 0;
    return stack;
}

struct sample namer_name(struct namer *namer, const struct raw_sample *raw,
                         struct unwind_result *walk)
{
    struct catalog *catalog = namer->catalog;
    frame_id kernel_frames[MAX_KERNEL_FRAMES];
    size_t kernel_count = namer->kernel ? raw->kernel_count : 0;

    if (unlikely(namer->generation != catalog->generation)) {
        namer->generation = catalog->generation;
        namer->previous_count = 0;
        processes_forget_ids(namer->processes);
        if (namer->kernel)
            kernel_frames_forget_ids(namer->kernel);
    }

    struct process *process = processes_find(namer->processes, raw->pid, raw->time_ns);
    *walk = walk_user_stack(namer, process, raw);
    if (unlikely(walk->end == UNWIND_LOST) && walk->count &&
        processes_find_unreported(namer->processes, process, raw->tid, !namer->frames[0].region))
        *walk = walk_user_stack(namer, process, raw);
    if (kernel_count &&
        kernel_frames_name(namer->kernel, catalog, raw->kernel_addresses, kernel_count,
                           kernel_frames) &&
        walk->end != UNWIND_WHOLE)
        *walk = (struct unwind_result){0, UNWIND_WHOLE};

    stack_id stack = name_user_stack(namer, process, *walk, raw->time_ns);
    for (size_t i = kernel_count; i--;)
        stack = catalog_add_stack(catalog, stack, kernel_frames[i]);

    return (struct sample){
        .time_ns = raw->time_ns,
        .weight = raw->weight,
        .count = 1,
        .stack = stack,
        .task = name_task(namer, process, raw),
        .event = raw->event,
        .state = raw->state,
    };
}
