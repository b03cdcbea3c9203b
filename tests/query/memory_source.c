#include "query/memory_source.h"

#include <inttypes.h>

#include "profile/translate.h"

static bool in_window(const struct selection *selection, int64_t time_ns)
{
    return time_ns >= selection->since_ns && time_ns < selection->until_ns;
}

static struct error *scan(struct source *source, const struct selection *selection,
                          struct catalog *catalog, struct sink *sink)
{
    struct memory_source *memory = container_of(source, struct memory_source, source);
    SCOPED(translator_free) struct translator translator = {.from = memory->catalog, .to = catalog};
    AUTO_VECTOR(struct sample) batch = {0};

    vector_for_each (sample, &memory->samples) {
        if (!in_window(selection, sample->time_ns) || !(selection->events >> sample->event & 1))
            continue;

        struct sample copy = *sample;
        copy.stack = translate_stack(&translator, copy.stack);
        copy.task = translate_task(&translator, copy.task);
        vector_push(&batch, copy);
    }
    vector_for_each (loss, &memory->losses)
        if (in_window(selection, loss->loss.time_ns))
            TRY(sink_mark(sink, loss));
    return sink_add(sink, batch.items, batch.count);
}

static void close_source(struct source *source)
{
    struct memory_source *memory = container_of(source, struct memory_source, source);

    profile_info_free(&source->info);
    catalog_free(memory->catalog);
    vector_free(&memory->samples);
    vector_free(&memory->losses);
    free(memory);
}

struct memory_source *memory_source_new(const char *events)
{
    struct memory_source *memory = NEW(struct memory_source);
    struct profile_info *info = &memory->source.info;
    AUTO_FREE char *list = xstrdup(events);

    memory->source.scan = scan;
    memory->source.close = close_source;
    memory->catalog = catalog_new();
    info->start_ns = START_NS;
    info->duration_ns = 10 * NS_PER_SECOND;
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        bool is_time = strcmp(name, "cpu") == 0 || strcmp(name, "wall") == 0;

        info->events[info->event_count++] =
            (struct event_info){xstrdup(name), xstrdup(is_time ? UNIT_NANOSECONDS : UNIT_COUNT)};
    }
    return memory;
}

static frame_id make_frame(struct catalog *catalog, char *text)
{
    bool inlined = *text == '^';
    char *name = text + inlined;
    bool in_kernel = strstr(name, "_[k]");
    const char *path = strchr(name, '!') ? strsep(&name, "!") : in_kernel ? "[kernel]" : "app";
    struct object object = {
        .path = catalog_add_string(catalog, path),
        .kind = in_kernel ? OBJECT_KERNEL : OBJECT_UNKNOWN,
    };

    return catalog_add_frame(catalog, (struct frame){
                                          .object = catalog_add_object(catalog, object),
                                          .function = catalog_add_string(catalog, name),
                                          .flags = FRAME_RESOLVED | (inlined ? FRAME_INLINED : 0),
                                      });
}

static stack_id make_stack(struct catalog *catalog, const char *text)
{
    AUTO_FREE char *frames = xstrdup(text);
    stack_id stack = 0;

    for (char *rest = frames, *name; (name = strsep(&rest, ";")) && *name;)
        stack = strcmp(name, "[truncated]") == 0
                    ? catalog_truncated_root(catalog)
                    : catalog_add_stack(catalog, stack, make_frame(catalog, name));
    return stack;
}

static task_id make_task(struct catalog *catalog, const struct made_sample *made)
{
    struct task task = {
        .pid = made->pid ?: 10,
        .tid = made->tid ?: made->pid ?: 10,
        .comm = catalog_add_string(catalog, made->comm ?: "app"),
        .process = catalog_add_string(catalog, "app"),
        .cgroup = catalog_add_string(catalog, made->cgroup ?: ""),
        .host = catalog_add_string(catalog, made->host ?: ""),
    };

    if (made->label) {
        AUTO_FREE char *key = xstrndup(made->label, strcspn(made->label, "="));
        struct label label = {.key = catalog_add_string(catalog, key),
                              .value = catalog_add_string(catalog, made->label + strlen(key) + 1)};

        task.labels = catalog_add_label(catalog, label);
    }
    return catalog_add_task(catalog, task);
}

void memory_source_add(struct memory_source *source, struct made_sample made)
{
    struct profile_info *info = &source->source.info;
    struct sample sample = {
        .time_ns = START_NS + made.at_ns,
        .weight = made.weight ?: 1,
        .count = made.count ?: 1,
        .stack = made.stack ? make_stack(source->catalog, made.stack) : made.stack_id,
        .task = made.no_thread ? 0 : make_task(source->catalog, &made),
        .event = made.event,
        .state = made.state,
    };

    vector_push(&source->samples, sample);
    info->samples += sample.count;
    info->events[sample.event].samples += sample.count;
    info->events[sample.event].weight += sample.weight;
}

void memory_source_lose(struct memory_source *source, int64_t at_ns, uint64_t samples)
{
    vector_push(&source->losses, (struct mark){MARK_LOSS, .loss = {START_NS + at_ns, samples}});
    source->source.info.lost += samples;
}

struct query *query_with(struct source *source, struct query_options options)
{
    static const struct filter nothing = {.since_ns = INT64_MIN, .until_ns = INT64_MAX};
    struct query *query;

    options.filter = options.filter ?: &nothing;
    options.search.root_fd = OWN_ROOT;
    assert_ok(query_new(source, &options, &query));
    return query;
}

struct query *query_over(struct source *source, const struct filter *filter)
{
    return query_with(source, (struct query_options){.filter = filter});
}

struct printer {
    struct sink sink;
    const struct catalog *catalog;
    struct buffer text;
};

static struct error *print_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct printer *printer = container_of(sink, struct printer, sink);
    const struct catalog *catalog = printer->catalog;

    for (size_t i = 0; i < count; i++) {
        AUTO_VECTOR(frame_id) path = {0};

        for (stack_id id = samples[i].stack; id; id = catalog_stack(catalog, id).parent)
            vector_push(&path, catalog_stack(catalog, id).frame);
        while (path.count--)
            buffer_printf(
                &printer->text, "%s%c",
                catalog_string(catalog, catalog_frame(catalog, path.items[path.count]).function),
                path.count ? ';' : ' ');
        buffer_printf(&printer->text, "%" PRIu64 "|", samples[i].weight);
    }
    return NULL;
}

char *scanned_stacks(struct query *query)
{
    struct printer printer = {{print_samples}, query_catalog(query)};

    assert_ok(query_scan(query, NEED_NAMES | NEED_TIMES, &printer.sink));
    return buffer_text(&printer.text);
}
