#include "import/builder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/affix.h"
#include "import/sample_log.h"
#include "profile/translate.h"

#define MAX_CATALOG_BYTES (2 * GIB)
/* Some 15 million samples. Past it, they keep their weights and lose precision in time. */
#define MAX_LOG_BYTES (128 * MIB)
/* A scan gives a count in pieces of 32 bits, and this keeps them few. */
#define MAX_SAMPLES ((uint64_t)1 << 54)
#define MAX_WARNINGS 8
#define MAX_LOSSES 4096
#define BATCH_SAMPLES 512

struct skipped {
    const char *unit, *why;
    uint64_t count, first;
};

struct imported {
    struct builder builder;
    struct source source;
    struct sample_log log;
    size_t log_limit;
    int64_t interval_ns;            /* that times have been rounded to, or 0 */
    int64_t first_ns, last_ns;      /* of the samples that have a time */
    __uint128_t exact[MAX_EVENTS];  /* each event's weight in millionths */
    bool has_fractions[MAX_EVENTS]; /* once finished: whether it is given in millionths */
    VECTOR(bool) truncated;         /* by stack */
    VECTOR(frame_id) named_frames;  /* by string */
    VECTOR(struct mark) losses;
    VECTOR(struct skipped) skipped;
    struct string_table warnings;
};

static struct imported *imported_of(struct builder *builder)
{
    return container_of(builder, struct imported, builder);
}

struct builder *builder_new(void)
{
    struct imported *self = NEW(struct imported);

    self->builder.catalog = catalog_new();
    self->log_limit = MAX_LOG_BYTES;
    self->first_ns = INT64_MAX;
    vector_push(&self->truncated, false);
    return &self->builder;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;

    struct imported *self = imported_of(builder);
    catalog_free(builder->catalog);
    profile_info_free(&builder->info);
    profile_info_free(&self->source.info);
    sample_log_free(&self->log);
    vector_free(&self->truncated);
    vector_free(&self->named_frames);
    vector_free(&self->losses);
    vector_free(&self->skipped);
    string_table_free(&self->warnings);
    free(self);
}

struct error *builder_event(struct builder *builder, const char *name, const char *unit,
                            int *out_event)
{
    struct event_info event = {.name = (char *)name, .unit = (char *)unit};

    *out_event = profile_info_add_event(&builder->info, &event);
    if (*out_event >= 0)
        return NULL;
    if (builder->info.event_count == MAX_EVENTS)
        return error_with_hint(error_new("it has more than %d events", MAX_EVENTS),
                               "make a file with fewer of them");
    return error_with_hint(error_new("its event %s is in two different units", name),
                           "make a file for each unit");
}

string_id builder_string(struct builder *builder, const char *text, size_t length)
{
    return string_table_intern(&builder->catalog->strings, text, length);
}

static frame_id add_named_frame(struct builder *builder, string_id function)
{
    struct catalog *catalog = builder->catalog;
    const char *name = catalog_string(catalog, function);
    struct frame frame = {.function = function, .flags = FRAME_RESOLVED};

    if (strcmp(name, "[truncated]") == 0)
        return catalog_stack(catalog, catalog_truncated_root(catalog)).frame;
    if (*name && ends_with(name + 1, KERNEL_SUFFIX)) {
        struct object kernel = {catalog_add_string(catalog, "[kernel]"), .kind = OBJECT_KERNEL};

        frame.object = catalog_add_object(catalog, kernel);
        builder->info.kernel = true;
    }
    return catalog_add_frame(catalog, frame);
}

frame_id builder_named_frame(struct builder *builder, const char *name, size_t length)
{
    struct imported *self = imported_of(builder);
    string_id function =
        builder_string(builder, name, length) ?: catalog_add_string(builder->catalog, "[unknown]");

    vector_extend_to(&self->named_frames, function + 1);
    if (!self->named_frames.items[function])
        self->named_frames.items[function] = add_named_frame(builder, function);
    return self->named_frames.items[function];
}

stack_id builder_stack(struct builder *builder, const frame_id *frames, size_t count)
{
    size_t first = count > MAX_STACK_FRAMES ? count - (MAX_STACK_FRAMES - 1) : 0;
    stack_id stack = first ? catalog_truncated_root(builder->catalog) : 0;

    for (size_t i = first; i < count; i++)
        stack = catalog_add_stack(builder->catalog, stack, frames[i]);
    return stack;
}

static bool is_truncated(struct imported *self, stack_id stack)
{
    const struct catalog *catalog = self->builder.catalog;

    while (self->truncated.count <= stack) {
        struct stack node = catalog_stack(catalog, self->truncated.count);
        bool truncated = node.parent ? self->truncated.items[node.parent]
                                     : catalog_frame(catalog, node.frame).flags & FRAME_TRUNCATED;

        vector_push(&self->truncated, truncated);
    }
    return self->truncated.items[stack];
}

static struct error *too_large(const char *what)
{
    return error_with_hint(error_with_code(error_new("%s", what), E2BIG),
                           "split the file, or record for a shorter time");
}

static struct error *bound_memory(struct imported *self)
{
    const int64_t coarsest_ns = 10000 * NS_PER_SECOND;

    if (self->log.packed.size > self->log_limit) {
        self->interval_ns = self->interval_ns ?: 10 * NS_PER_MS;
        sample_log_coarsen(&self->log, self->interval_ns);
        while (self->log.packed.size > MAX_LOG_BYTES / 2 && self->interval_ns < coarsest_ns)
            sample_log_coarsen(&self->log, self->interval_ns *= 10);
        self->log_limit = MAX(self->log_limit, 2 * self->log.packed.size);
    }
    if (catalog_bytes(self->builder.catalog) + self->log.packed.size > MAX_CATALOG_BYTES)
        return too_large("its distinct stacks take more than 2 GiB of memory");
    return NULL;
}

struct error *builder_add(struct builder *builder, const struct imported_sample *given)
{
    struct imported *self = imported_of(builder);
    struct imported_sample sample = *given;
    __uint128_t *exact = &self->exact[sample.event];

    sample.count = sample.count ?: 1;
    sample.time_ns = MAX(sample.time_ns, 0);
    *exact += (__uint128_t)sample.weight * MILLION + sample.millionths;
    if (*exact > (__uint128_t)INT64_MAX * MILLION)
        return too_large("its weights add up to more than 63 bits can hold");
    if (sample.count > MAX_SAMPLES - builder->info.samples)
        return too_large("it counts more than 2^54 samples");

    self->has_fractions[sample.event] |= sample.millionths != 0;
    builder->info.events[sample.event].samples += sample.count;
    builder->info.samples += sample.count;
    builder->info.truncated += is_truncated(self, sample.stack) ? sample.count : 0;
    if (sample.time_ns) {
        sample.time_ns = MIN(sample.time_ns, INT64_MAX - 1);
        self->first_ns = MIN(self->first_ns, sample.time_ns);
        self->last_ns = MAX(self->last_ns, sample.time_ns);
    }
    sample_log_add(&self->log, &sample);
    return bound_memory(self);
}

void builder_lose(struct builder *builder, int64_t time_ns, uint64_t samples)
{
    struct imported *self = imported_of(builder);

    samples = MIN(samples, MAX_SAMPLES - builder->info.lost);
    builder->info.lost += samples;
    if (self->losses.count == MAX_LOSSES)
        self->losses.items[MAX_LOSSES - 1].loss.samples += samples;
    else if (samples)
        vector_push(&self->losses, (struct mark){MARK_LOSS, .loss = {time_ns, samples}});
}

void builder_skip(struct builder *builder, const char *unit, const char *why, uint64_t place)
{
    struct imported *self = imported_of(builder);

    vector_for_each (skipped, &self->skipped)
        if (strcmp(skipped->why, why) == 0) {
            skipped->count++;
            return;
        }
    vector_push(&self->skipped, (struct skipped){unit, why, 1, place});
}

void builder_warn(struct builder *builder, const char *format, ...)
{
    struct imported *self = imported_of(builder);
    AUTO_FREE char *line = FORMATTED(format);

    if (self->warnings.strings.count < MAX_WARNINGS)
        string_table_intern(&self->warnings, line, strlen(line));
}

/* One scan's way from the log to a sink. */
struct delivery {
    struct sink *sink;
    struct translator translator;
    struct sample batch[BATCH_SAMPLES];
    size_t count;
    uint32_t carried[MAX_EVENTS]; /* millionths, so that rounding does not change a total */
};

static void delivery_free(struct delivery *delivery)
{
    translator_free(&delivery->translator);
}

static struct error *deliver_batch(struct delivery *delivery)
{
    size_t count = delivery->count;

    delivery->count = 0;
    translate_samples(&delivery->translator, delivery->batch, count);
    return sink_add(delivery->sink, delivery->batch, count);
}

static struct error *deliver(const struct imported *self, struct delivery *delivery,
                             struct imported_sample sample)
{
    uint32_t *carried = &delivery->carried[sample.event];

    if (self->has_fractions[sample.event]) {
        sample.weight = sample.weight * MILLION + sample.millionths;
    } else if (sample.millionths) {
        *carried += sample.millionths;
        sample.weight += *carried / MILLION;
        *carried %= MILLION;
    }
    while (sample.count) {
        uint32_t count = MIN(sample.count, UINT32_MAX);
        uint64_t weight = count == sample.count ? sample.weight
                                                : (__uint128_t)sample.weight * count / sample.count;

        delivery->batch[delivery->count++] = (struct sample){
            .time_ns = sample.time_ns,
            .weight = weight,
            .count = count,
            .stack = sample.stack,
            .task = sample.task,
            .event = sample.event,
            .state = sample.state,
            .repeats = sample.repeats,
        };
        sample.count -= count;
        sample.weight -= weight;
        if (delivery->count == BATCH_SAMPLES)
            TRY(deliver_batch(delivery));
    }
    return NULL;
}

/* What has no time of its own happened at the start. */
static bool select_time(const struct source *source, const struct selection *selection,
                        int64_t *time_ns)
{
    *time_ns = MAX(*time_ns, source->info.start_ns);
    return *time_ns >= selection->since_ns && *time_ns < selection->until_ns;
}

static struct error *scan(struct source *source, const struct selection *selection,
                          struct catalog *catalog, struct sink *sink)
{
    const struct imported *self = container_of(source, struct imported, source);
    struct sample_log_reader reader = {cursor_over(buffer_bytes(&self->log.packed))};
    SCOPED(delivery_free)
    struct delivery delivery = {sink, {.from = self->builder.catalog, .to = catalog}};

    while (sample_log_next(&reader)) {
        struct imported_sample sample = reader.sample;

        if (selection->events >> sample.event & 1 &&
            select_time(source, selection, &sample.time_ns))
            TRY(deliver(self, &delivery, sample));
    }
    TRY(deliver_batch(&delivery));
    vector_for_each (loss, &self->losses) {
        struct mark mark = *loss;

        if (select_time(source, selection, &mark.loss.time_ns))
            TRY(sink_mark(sink, &mark));
    }
    return NULL;
}

static void close_source(struct source *source)
{
    builder_free(&container_of(source, struct imported, source)->builder);
}

static void settle_weight(struct imported *self, size_t index)
{
    struct event_info *event = &self->builder.info.events[index];
    __uint128_t exact = self->exact[index];

    self->has_fractions[index] &= exact <= INT64_MAX && strcmp(event->unit, UNIT_COUNT) == 0;
    event->weight = self->has_fractions[index] ? exact : exact / MILLION;
    if (self->has_fractions[index]) {
        free(event->unit);
        event->unit = xstrdup(UNIT_MILLIONTHS);
    }
}

static void settle_span(struct imported *self)
{
    struct profile_info *info = &self->builder.info;

    info->start_ns = MAX(info->start_ns, 0);
    info->duration_ns = MIN(MAX(info->duration_ns, 0), INT64_MAX - info->start_ns);
    if (self->first_ns > self->last_ns)
        return;

    int64_t start_ns = MIN(info->start_ns ?: INT64_MAX, self->first_ns);
    int64_t duration_ns = info->duration_ns + (info->start_ns ? info->start_ns - start_ns : 0);
    info->start_ns = start_ns;
    info->duration_ns = MIN(MAX(duration_ns, self->last_ns + 1 - start_ns), INT64_MAX - start_ns);
    if (self->interval_ns) {
        AUTO_FREE char *note = xasprintf("there are so many samples that their times were rounded "
                                         "to %" PRId64 " ms",
                                         self->interval_ns / NS_PER_MS);
        profile_info_add_note(info, note);
    }
}

struct source *builder_finish(struct builder *builder, const char *name,
                              const struct notifier *notifier)
{
    struct imported *self = imported_of(builder);

    vector_for_each (skipped, &self->skipped)
        notify(notifier, "%s: skipped %" PRIu64 " %s%s %s (%s%s %" PRIu64 ")", name, skipped->count,
               skipped->unit, skipped->count == 1 ? "" : "s", skipped->why,
               skipped->count == 1 ? "" : "the first is ", skipped->unit, skipped->first);
    vector_for_each (warning, &self->warnings.strings)
        notify(notifier, "%s: %s", name, *warning);
    for (size_t i = 0; i < builder->info.event_count; i++)
        settle_weight(self, i);
    settle_span(self);
    self->source = (struct source){.info = builder->info, .scan = scan, .close = close_source};
    builder->info = (struct profile_info){0};
    return &self->source;
}
