#include "export/copy.h"

#include "profile/translate.h"

/* Flushing and clearing at this size keeps each of a recording's segments within its limit. */
#define MAX_CATALOG_BYTES (64 * MIB)

struct copier {
    struct sink sink;
    struct translator translator;
    struct sink *next;
    const struct profile_info *info;
};

static struct error *copy_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct copier *copier = container_of(sink, struct copier, sink);

    for (size_t i = 0; i < count; i++) {
        struct sample copy = samples[i];

        copy.stack = translate_stack(&copier->translator, copy.stack);
        copy.task = translate_task(&copier->translator, copy.task);
        TRY(sink_add(copier->next, &copy, 1));
    }
    if (catalog_bytes(copier->translator.to) > MAX_CATALOG_BYTES) {
        TRY(sink_flush(copier->next, samples[count - 1].time_ns));
        catalog_clear(copier->translator.to);
        translator_free(&copier->translator);
    }
    return NULL;
}

static struct error *copy_mark(struct sink *sink, const struct mark *mark)
{
    struct copier *copier = container_of(sink, struct copier, sink);
    struct mark copy = *mark;

    /* The copy starts where the query now does, which is never before its source. */
    if (mark->kind == MARK_ROUNDED)
        copy.rounded.since_ns = copier->info->start_ns;
    return sink_mark(copier->next, &copy);
}

static void copier_free(struct copier *copier)
{
    translator_free(&copier->translator);
}

struct error *export_copy(struct query *query, struct catalog *catalog, struct sink *sink)
{
    const struct profile_info *info = query_info(query);
    struct mark cut_short = {.kind = MARK_NOTE, .note = "copied from an unfinished recording"};
    SCOPED(copier_free)
    struct copier copier = {
        .sink = {copy_samples, copy_mark},
        .translator = {.from = query_catalog(query), .to = catalog},
        .next = sink,
        .info = info,
    };

    if (info->unfinished)
        TRY(sink_mark(sink, &cut_short));
    TRY(query_scan(query, NEED_TIMES | NEED_NAMES, &copier.sink));
    return sink_flush(sink, info->start_ns + info->duration_ns);
}
