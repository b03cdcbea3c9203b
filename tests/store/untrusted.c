#include "store/untrusted.h"
#include "support/fuzz.h"

#include "store/dictionary_codec.h"
#include "store/metadata_codec.h"
#include "store/sample_codec.h"

static void check_code(const struct catalog *catalog)
{
    size_t strings = catalog->strings.strings.count;

    for (object_id id = 0; id < catalog->objects.count; id++) {
        struct object object = catalog_object(catalog, id);

        insist(object.path < strings && object.build_id < strings && object.kind <= OBJECT_JIT);
    }
    for (frame_id id = 0; id < catalog->frames.count; id++) {
        struct frame frame = catalog_frame(catalog, id);

        insist(frame.function < strings && frame.file < strings);
        insist(frame.object < catalog->objects.count && frame.flags < 32 && !frame.reserved);
    }
    for (stack_id id = 1; id < catalog->stacks.count; id++) {
        struct stack stack = catalog_stack(catalog, id);

        insist(stack.parent < id && stack.frame < catalog->frames.count);
    }
}

static void check_tasks(const struct catalog *catalog)
{
    size_t strings = catalog->strings.strings.count;

    for (label_id id = 1; id < catalog->labels.count; id++) {
        struct label label = catalog_label(catalog, id);

        insist(label.next < id && label.key < strings && label.value < strings);
    }
    for (task_id id = 0; id < catalog->tasks.count; id++) {
        struct task task = catalog_task(catalog, id);

        insist(task.comm < strings && task.process < strings && task.cgroup < strings);
        insist(task.host < strings && task.labels < catalog->labels.count);
    }
}

bool try_dictionary(struct bytes body)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    SCOPED(depths_free) struct depths depths = {0};

    if (!succeeded(dictionary_decode(body, catalog, &depths)))
        return false;
    check_code(catalog);
    check_tasks(catalog);
    return true;
}

bool try_samples(struct bytes body)
{
    static struct sample samples[MAX_CHUNK_SAMPLES];
    const struct chunk_header header = {.last_ns = (int64_t)1 << 40};
    const struct sample_limits limits = {.stacks = 1000, .tasks = 10, .events = 3};
    size_t count;

    if (!succeeded(samples_decode(body, &header, limits, samples, &count)))
        return false;
    for (size_t i = 0; i < count; i++)
        insist(sample_is_valid(&samples[i], limits) && samples[i].time_ns >= 0 &&
               samples[i].time_ns <= header.last_ns);
    return true;
}

bool try_totals(struct bytes body)
{
    static struct sample totals[MAX_CHUNK_SAMPLES];
    const struct sample_limits limits = {.stacks = 1000, .tasks = 10, .events = 3};
    size_t count;

    if (!succeeded(totals_decode(body, &(struct chunk_header){0}, limits, totals, &count)))
        return false;
    for (size_t i = 0; i < count; i++)
        insist(sample_is_valid(&totals[i], limits));
    return true;
}

bool try_summary(struct bytes body)
{
    struct summary summary = {0};
    bool accepted = succeeded(summary_decode(body, &summary));

    insist(summary.info.event_count <= MAX_EVENTS);
    for (size_t i = 0; i < summary.info.event_count; i++)
        insist(summary.info.events[i].name && summary.info.events[i].unit);
    insist(!accepted || summary.info.duration_ns >= 0);
    profile_info_free(&summary.info);
    return accepted;
}

bool try_marks(struct bytes body)
{
    struct cursor in = cursor_over(body);

    for (struct mark mark; mark_decode(&in, &mark);)
        if (mark.kind == MARK_LATE_NAME)
            insist(strlen(mark.late_name.object_path) + strlen(mark.late_name.function) <
                   body.size);
    return !cursor_failed(&in);
}
