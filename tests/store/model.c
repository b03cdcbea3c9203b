#include "store/model.h"

#define START_NS (1000 * NS_PER_SECOND)

static struct row row_of(const struct catalog *catalog, const struct sample *sample)
{
    uint64_t identity = hash_word(hash_word(0, sample->event), sample->state);

    identity = hash_word(identity, digest_stack(catalog, sample->stack));
    identity = hash_word(identity, digest_task(catalog, sample->task));
    return (struct row){sample->time_ns, sample->weight, sample->count, sample->event, identity};
}

static bool is_truncated(const struct catalog *catalog, stack_id stack)
{
    while (catalog_stack(catalog, stack).parent)
        stack = catalog_stack(catalog, stack).parent;
    return catalog_frame(catalog, catalog_stack(catalog, stack).frame).flags & FRAME_TRUNCATED;
}

struct model model_start(const char *path, uint64_t seed)
{
    struct model model = {.random = {seed}, .catalog = catalog_new(), .now_ns = START_NS};
    struct profile_info info = {
        .engine = "bpf",
        .event_count = MODEL_EVENTS,
        .events = {{"cpu", UNIT_NANOSECONDS}, {"wall", UNIT_NANOSECONDS}, {"faults", UNIT_COUNT}},
    };

    if (path) {
        assert_ok(recording_create(path, &info, model.catalog, NULL, &model.writer));
        model.sink = recording_sink(model.writer);
    }
    model_step_clock(&model, 1798000000 * NS_PER_SECOND);
    return model;
}

void model_step_clock(struct model *model, int64_t step_ns)
{
    /* Clear of the samples on both sides, which stray from `now_ns`. */
    struct mark mark = {.kind = MARK_ANCHOR, .anchor.monotonic_ns = model->now_ns + NS_PER_MS};

    model->now_ns += 2 * NS_PER_MS;
    model->offset_ns += step_ns;
    mark.anchor.realtime_ns = mark.anchor.monotonic_ns + model->offset_ns;
    if (model->sink)
        assert_ok(sink_mark(model->sink, &mark));
}

struct error *model_add(struct model *model, size_t count)
{
    struct random *random = &model->random;

    while (count--) {
        struct sample sample = {.stack = random_stack(random, model->catalog)};

        model->now_ns += 100 * NS_PER_US;
        sample.time_ns = model->now_ns - (int64_t)random_below(random, 300 * NS_PER_US);
        sample.task = random_task(random, model->catalog);
        sample.weight = random_number(random) >> 24;
        sample.count = random_below(random, 8) ? 1 : 1 + random_below(random, 1000);
        sample.event = random_below(random, MODEL_EVENTS);
        sample.state = random_below(random, STATE_COUNT);
        if (model->sink)
            TRY(sink_add(model->sink, &sample, 1));

        sample.time_ns += model->offset_ns;
        vector_push(&model->rows.list, row_of(model->catalog, &sample));
        model->truncated += is_truncated(model->catalog, sample.stack) ? sample.count : 0;
    }
    return NULL;
}

struct error *model_flush(struct model *model)
{
    require(model->sink);
    return sink_flush(model->sink, model->now_ns);
}

void model_free(struct model *model)
{
    recording_writer_free(model->writer);
    catalog_free(model->catalog);
    rows_free(&model->rows);
}

struct model model_record(const char *path, uint64_t seed, size_t count)
{
    struct model model = model_start(path, seed);

    assert_ok(model_add(&model, count / 2));
    assert_ok(model_flush(&model));
    assert_ok(model_add(&model, count - count / 2));
    assert_ok(recording_finish(model.writer));
    return model;
}

struct collector {
    struct sink sink;
    const struct catalog *catalog;
    struct rows *rows;
};

static struct error *collect(struct sink *sink, const struct sample *samples, size_t count)
{
    struct collector *collector = container_of(sink, struct collector, sink);

    for (size_t i = 0; i < count; i++)
        vector_push(&collector->rows->list, row_of(collector->catalog, &samples[i]));
    return NULL;
}

static struct error *collect_loss(struct sink *sink, const struct mark *mark)
{
    assert_int_equal(mark->kind, MARK_LOSS);
    container_of(sink, struct collector, sink)->rows->lost += mark->loss.samples;
    return NULL;
}

struct error *rows_scan(struct source *source, struct selection selection, struct rows *out)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    struct collector collector = {{.add = collect, .mark = collect_loss}, catalog, out};

    /* So that no id can be right by chance. */
    catalog_truncated_root(catalog);
    catalog_add_task(catalog, (struct task){.pid = 1});
    return source_scan(source, &selection, catalog, &collector.sink);
}

struct error *rows_read(const char *path, struct rows *out)
{
    AUTO(source) struct source *source = NULL;
    uint64_t samples = 0;

    TRY(recording_open(path, &source));
    TRY(rows_scan(source, SELECT_EVERYTHING, out));
    vector_for_each (row, &out->list)
        samples += row->count;
    if (samples != source->info.samples || out->lost != source->info.lost)
        abort(); /* not an assertion, because child processes come here too */
    return NULL;
}

void rows_free(struct rows *rows)
{
    vector_free(&rows->list);
}

void assert_rows_equal(const struct rows *actual, const struct rows *expected, size_t count)
{
    assert_int_equal(actual->list.count, count);
    require(count <= expected->list.count);
    for (size_t i = 0; i < count; i++)
        if (memcmp(&actual->list.items[i], &expected->list.items[i], sizeof(struct row)) != 0)
            fail_msg("sample %zu differs", i);
}

void assert_recording_holds(const char *path, const struct rows *expected, size_t count)
{
    SCOPED(rows_free) struct rows rows = {0};

    assert_ok(rows_read(path, &rows));
    assert_rows_equal(&rows, expected, count);
}
