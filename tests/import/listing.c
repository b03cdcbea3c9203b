#include "import/listing.h"

#include <inttypes.h>

#include "base/file.h"

struct lister {
    struct sink sink;
    struct catalog *catalog;
    const struct profile_info *info;
    struct buffer text;
};

static void add_warning(void *text, const char *line)
{
    buffer_printf(text, "! %s\n", line + strlen("file: "));
}

static void add_stack(struct lister *lister, stack_id stack)
{
    const struct catalog *catalog = lister->catalog;
    AUTO_VECTOR(struct frame) frames = {0};

    for (; stack; stack = catalog_stack(catalog, stack).parent)
        vector_push(&frames, catalog_frame(catalog, catalog_stack(catalog, stack).frame));
    while (frames.count) {
        struct frame frame = frames.items[--frames.count];

        buffer_printf(&lister->text, "%s%s", catalog_string(catalog, frame.function),
                      frame.flags & FRAME_INLINED ? "*" : "");
        if (frame.line)
            buffer_printf(&lister->text, "@%s:%u", catalog_string(catalog, frame.file), frame.line);
        buffer_append_text(&lister->text, frames.count ? ";" : "");
    }
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct lister *lister = container_of(sink, struct lister, sink);

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct task task = catalog_task(lister->catalog, sample->task);
        const struct event_info *event = &lister->info->events[sample->event];

        buffer_printf(&lister->text, "%" PRId64 " %u/%u %s|%s %s|", sample->time_ns, task.pid,
                      task.tid, catalog_string(lister->catalog, task.comm), event->name,
                      exact_weight(event, sample->weight).text);
        add_stack(lister, sample->stack);
        buffer_append_text(&lister->text, "\n");
    }
    return NULL;
}

char *list_bytes(struct bytes bytes)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(source) struct source *source = NULL;
    struct lister lister = {{add_samples}, catalog};
    struct notifier notifier = {add_warning, &lister.text};
    struct import_options options = {.search = {.root_fd = OWN_ROOT, .notifier = &notifier}};
    AUTO(error)
    struct error *error = import_read(input_from_bytes(bytes), "file", &options, &source);

    if (!error) {
        lister.info = &source->info;
        if (source->info.lost)
            buffer_printf(&lister.text, "! %" PRIu64 " lost\n", source->info.lost);
        /* A count comes in pieces of 32 bits. */
        if (source->info.samples >> 44 == 0)
            error = source_scan(source, &SELECT_EVERYTHING, catalog, &lister.sink);
    }
    if (error)
        buffer_printf(&lister.text, "error: %s", error->message + strlen("file: "));
    return buffer_text(&lister.text);
}

char *list_text(const char *text)
{
    return list_bytes(text_bytes(text));
}
