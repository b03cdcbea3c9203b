#include "query/merge.h"

#define BATCH_SAMPLES 512

struct part {
    struct source *source;
    uint8_t events[MAX_EVENTS]; /* by its own index: the merged one */
};

struct merged {
    struct source source;
    VECTOR(struct part) parts;
};

/* Passes on one part's samples with the merged event numbers. */
struct renumbering {
    struct sink sink;
    const struct part *part;
    struct sink *next;
};

static struct error *renumber_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct renumbering *renumbering = container_of(sink, struct renumbering, sink);
    struct sample batch[BATCH_SAMPLES];

    for (size_t done = 0; done < count; done += BATCH_SAMPLES) {
        size_t size = MIN(count - done, BATCH_SAMPLES);

        for (size_t i = 0; i < size; i++) {
            batch[i] = samples[done + i];
            batch[i].event = renumbering->part->events[batch[i].event];
        }
        TRY(sink_add(renumbering->next, batch, size));
    }
    return NULL;
}

static struct error *pass_mark(struct sink *sink, const struct mark *mark)
{
    return sink_mark(container_of(sink, struct renumbering, sink)->next, mark);
}

static struct error *merged_scan(struct source *source, const struct selection *selection,
                                 struct catalog *catalog, struct sink *sink)
{
    vector_for_each (part, &container_of(source, struct merged, source)->parts) {
        struct renumbering renumbering = {{renumber_samples, pass_mark}, part, sink};
        struct selection own = *selection;

        own.events = 0;
        for (size_t i = 0; i < part->source->info.event_count; i++)
            own.events |= (selection->events >> part->events[i] & 1) << i;
        if (own.events)
            TRY(source_scan(part->source, &own, catalog, &renumbering.sink));
    }
    return NULL;
}

static void merged_close(struct source *source)
{
    struct merged *merged = container_of(source, struct merged, source);

    vector_for_each (part, &merged->parts)
        source_close(part->source);
    vector_free(&merged->parts);
    profile_info_free(&source->info);
    free(merged);
}

static struct error *merge_event(struct profile_info *info, const struct event_info *event,
                                 uint8_t *index)
{
    size_t i = 0;

    while (i < info->event_count && strcmp(info->events[i].name, event->name) != 0)
        i++;
    if (i == MAX_EVENTS)
        return error_with_hint(error_new("the sources have more than %d events", MAX_EVENTS),
                               "read fewer of them at once");
    if (i == info->event_count)
        info->events[info->event_count++] =
            (struct event_info){.name = xstrdup(event->name), .unit = xstrdup(event->unit)};
    if (strcmp(info->events[i].unit, event->unit) != 0)
        return error_with_hint(error_new("event %s is in %s in one source and in %s in another",
                                         event->name, info->events[i].unit, event->unit),
                               "read them one at a time");
    info->events[i].samples += event->samples;
    info->events[i].weight += event->weight;
    *index = i;
    return NULL;
}

/* Adds `item` to a list that is separated by "; ", unless it is there already. */
static void merge_text(char **list, const char *item)
{
    if (!item)
        return;
    if (!*list) {
        *list = xstrdup(item);
        return;
    }

    AUTO_FREE char *haystack = xasprintf("; %s; ", *list);
    AUTO_FREE char *needle = xasprintf("; %s; ", item);
    if (!strstr(haystack, needle)) {
        AUTO_FREE char *shorter = *list;
        *list = xasprintf("%s; %s", shorter, item);
    }
}

static void merge_span(struct profile_info *info, const struct profile_info *other)
{
    if (!other->start_ns && !other->duration_ns)
        return;
    if (!info->start_ns && !info->duration_ns)
        info->start_ns = other->start_ns;

    __int128 end_ns = MAX((__int128)info->start_ns + info->duration_ns,
                          (__int128)other->start_ns + other->duration_ns);
    info->start_ns = MIN(info->start_ns, other->start_ns);
    info->duration_ns = MIN(end_ns - info->start_ns, INT64_MAX);
}

static struct error *merge_info(struct profile_info *info, struct part *part)
{
    const struct profile_info *other = &part->source->info;

    for (size_t i = 0; i < other->event_count; i++)
        TRY(merge_event(info, &other->events[i], &part->events[i]));
    merge_text(&info->engine, other->engine);
    merge_text(&info->host, other->host);
    merge_text(&info->target, other->target);
    merge_text(&info->kernel_release, other->kernel_release);
    merge_span(info, other);
    info->kernel &= other->kernel;
    info->unfinished |= other->unfinished;
    info->samples += other->samples;
    info->lost += other->lost;
    info->truncated += other->truncated;
    vector_for_each (note, &other->notes)
        profile_info_add_note(info, *note);
    return NULL;
}

struct error *source_merge(struct source *const *sources, size_t count, struct source **out)
{
    if (count == 1) {
        *out = sources[0];
        return NULL;
    }

    struct merged *merged = NEW(struct merged);
    AUTO(source) struct source *source = &merged->source;

    *source = (struct source){.info.kernel = true, .scan = merged_scan, .close = merged_close};
    for (size_t i = 0; i < count; i++)
        vector_push(&merged->parts, (struct part){.source = sources[i]});
    vector_for_each (part, &merged->parts)
        TRY(merge_info(&source->info, part));
    *out = TAKE(source);
    return NULL;
}
