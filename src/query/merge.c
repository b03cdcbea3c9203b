#include "query/merge.h"

#include "base/affix.h"

#define BATCH_SAMPLES 512

struct part {
    struct source *source;
    uint8_t events[MAX_EVENTS]; /* by its own index: the merged one */
    uint32_t whole_events;      /* a bit for each that has no fractions, while the merged one has */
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
            if (renumbering->part->whole_events >> batch[i].event & 1)
                batch[i].weight *= MILLION;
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

static size_t find_event(const struct profile_info *info, const char *name)
{
    size_t i = 0;

    while (i < info->event_count && strcmp(info->events[i].name, name) != 0)
        i++;
    return i;
}

static bool is_cpu_time(const struct event_info *event)
{
    const char *name = event->name;
    size_t length = strcspn(name, ":/");

    return strcmp(event->unit, UNIT_NANOSECONDS) == 0 &&
           (strcmp(name, "cpu") == 0 || (length == 9 && starts_with(name, "cpu-clock")) ||
            (length == 10 && starts_with(name, "task-clock")));
}

static bool is_count(const struct event_info *event)
{
    return strcmp(event->unit, UNIT_COUNT) == 0 || event_has_fractions(event);
}

static struct error *merge_event(struct profile_info *info, struct part *part, size_t index)
{
    const struct profile_info *other = &part->source->info;
    const struct event_info *event = &other->events[index];
    size_t i = find_event(info, event->name);

    if (!index && i && i == info->event_count && is_cpu_time(event) && is_cpu_time(info->events) &&
        find_event(other, info->events[0].name) == other->event_count)
        i = 0;
    if (i == MAX_EVENTS)
        return error_with_hint(error_new("the sources have more than %d events", MAX_EVENTS),
                               "read fewer of them at once");
    if (i == info->event_count)
        info->events[info->event_count++] =
            (struct event_info){.name = xstrdup(event->name), .unit = xstrdup(event->unit)};

    struct event_info *merged = &info->events[i];
    if (strcmp(merged->unit, event->unit) != 0 && !(is_count(merged) && is_count(event)))
        return error_with_hint(error_new("event %s is in %s in one source and in %s in another",
                                         event->name, merged->unit, event->unit),
                               "read them one at a time");
    if (event_has_fractions(event)) {
        free(merged->unit);
        merged->unit = xstrdup(event->unit);
    }
    part->events[index] = i;
    return NULL;
}

/* Once the units are settled. */
static struct error *add_event_totals(struct profile_info *info, struct part *part)
{
    for (size_t i = 0; i < part->source->info.event_count; i++) {
        const struct event_info *event = &part->source->info.events[i];
        struct event_info *merged = &info->events[part->events[i]];
        bool is_whole = event_has_fractions(merged) && !event_has_fractions(event);
        uint64_t weight;

        if (__builtin_mul_overflow(event->weight, is_whole ? MILLION : 1, &weight) ||
            __builtin_add_overflow(merged->weight, weight, &merged->weight))
            return error_with_hint(error_new("the weights of %s add up to too much", event->name),
                                   "read fewer sources at once");
        merged->samples += event->samples;
        part->whole_events |= is_whole << i;
    }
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
    if (!profile_has_times(other))
        return;
    if (!profile_has_times(info))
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
        TRY(merge_event(info, part, i));
    if (other->event_count && !memchr(part->events, 0, other->event_count)) {
        AUTO_FREE char *note =
            xasprintf("one source has no event '%s'; --event %s shows its samples",
                      info->events[0].name, other->events[0].name);
        profile_info_add_note(info, note);
    }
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
    vector_for_each (part, &merged->parts)
        TRY(add_event_totals(&source->info, part));
    *out = TAKE(source);
    return NULL;
}
