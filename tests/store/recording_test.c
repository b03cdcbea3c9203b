/* What goes into a recording comes out of it. */
#include "store/depths.h"
#include "store/model.h"
#include "support/sinks.h"

#define PATH "a.perch"

/* Flushes, clears of the catalog and steps of the wall clock, in random order. */
static struct model record_eventfully(uint64_t seed, size_t largest_batch)
{
    struct model model = model_start(PATH, seed);

    for (int step = 0; step < 12; step++) {
        uint64_t choice = random_below(&model.random, 4);

        assert_ok(model_add(&model, random_below(&model.random, largest_batch)));
        if (choice <= 1)
            assert_ok(model_flush(&model));
        if (choice == 1)
            catalog_clear(model.catalog);
        if (choice == 2)
            model_step_clock(&model, (int64_t)random_below(&model.random, 200 * NS_PER_MS) -
                                         100 * NS_PER_MS);
    }
    assert_ok(recording_finish(model.writer));
    return model;
}

static struct rows select_rows(const struct rows *rows, struct selection selection)
{
    struct rows selected = {0};

    vector_for_each (row, &rows->list)
        if (row->time_ns >= selection.since_ns && row->time_ns < selection.until_ns &&
            selection.events & 1 << row->event)
            vector_push(&selected.list, *row);
    return selected;
}

static int compare_identities(const void *a, const void *b)
{
    return COMPARE(((const struct row *)a)->identity, ((const struct row *)b)->identity);
}

static void sum_rows(struct rows *rows)
{
    size_t count = 0;

    vector_sort(&rows->list, compare_identities);
    vector_for_each (row, &rows->list) {
        row->time_ns = 0;
        if (count && rows->list.items[count - 1].identity == row->identity) {
            rows->list.items[count - 1].weight += row->weight;
            rows->list.items[count - 1].count += row->count;
        } else {
            rows->list.items[count++] = *row;
        }
    }
    rows->list.count = count;
}

TEST(samples_and_totals_survive)
{
    for (uint64_t seed = 0; seed < 12; seed++) {
        /* The first is large enough to fill chunks of samples, and of the dictionary. */
        SCOPED(model_free) struct model model = record_eventfully(seed, seed ? 300 : 25000);
        AUTO(source) struct source *source = NULL;
        uint64_t samples[MODEL_EVENTS] = {0}, weights[MODEL_EVENTS] = {0};

        assert_recording_holds(PATH, &model.rows, model.rows.list.count);
        vector_for_each (row, &model.rows.list) {
            samples[row->event] += row->count;
            weights[row->event] += row->weight;
        }
        assert_ok(recording_open(PATH, &source));
        assert_int_equal(source->info.truncated, model.truncated);
        assert_int_equal(recording_totals(model.writer)->samples, source->info.samples);
        for (size_t event = 0; event < MODEL_EVENTS; event++) {
            assert_int_equal(source->info.events[event].samples, samples[event]);
            assert_int_equal(source->info.events[event].weight, weights[event]);
        }
    }
}

TEST(selections_agree_with_a_plain_filter)
{
    for (uint64_t seed = 100; seed < 110; seed++) {
        SCOPED(model_free) struct model model = record_eventfully(seed, 300);
        AUTO(source) struct source *source = NULL;

        assert_ok(recording_open(PATH, &source));
        for (int query = 0; query < 40; query++) {
            /* Bounds that fall exactly on samples. */
            const struct row *rows = model.rows.list.items;
            int64_t a = rows[random_below(&model.random, model.rows.list.count)].time_ns;
            int64_t b = rows[random_below(&model.random, model.rows.list.count)].time_ns;
            struct selection selection = {MIN(a, b), query % 4 ? MAX(a, b) : MIN(a, b) + 1,
                                          1 + random_below(&model.random, 7), query % 3 == 0};
            SCOPED(rows_free) struct rows expected = select_rows(&model.rows, selection);
            SCOPED(rows_free) struct rows actual = {0};

            assert_ok(rows_scan(source, selection, &actual));
            if (selection.summed) {
                sum_rows(&actual);
                sum_rows(&expected);
            }
            assert_rows_equal(&actual, &expected, expected.list.count);
        }
    }
}

/* The samples of one event by stack, with all else left out. */
struct stack_totals {
    struct sink sink;
    uint64_t samples_seen;
    VECTOR(uint64_t) weights, counts;
};

static struct error *add_to_totals(struct sink *sink, const struct sample *samples, size_t count)
{
    struct stack_totals *totals = container_of(sink, struct stack_totals, sink);

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        assert_int_equal(sample->event, 1);
        vector_extend_to(&totals->weights, sample->stack + 1);
        vector_extend_to(&totals->counts, sample->stack + 1);
        totals->weights.items[sample->stack] += sample->weight;
        totals->counts.items[sample->stack] += sample->count;
    }
    totals->samples_seen += count;
    return NULL;
}

static void stack_totals_free(struct stack_totals *totals)
{
    vector_free(&totals->weights);
    vector_free(&totals->counts);
}

TEST(without_tasks_fewer_samples_give_the_same_totals)
{
    SCOPED(model_free) struct model model = record_eventfully(7, 3000);
    AUTO(source) struct source *source = NULL;
    AUTO(catalog) struct catalog *catalog = catalog_new();
    SCOPED(stack_totals_free) struct stack_totals each = {{add_to_totals}};
    SCOPED(stack_totals_free) struct stack_totals summed = {{add_to_totals}};
    struct selection selection = {model.rows.list.items[100].time_ns, INT64_MAX, 1 << 1};

    assert_ok(recording_open(PATH, &source));
    assert_ok(source_scan(source, &selection, catalog, &each.sink));
    selection.summed = selection.taskless = true;
    assert_ok(source_scan(source, &selection, catalog, &summed.sink));

    assert_in_range(summed.samples_seen, 1, each.samples_seen - 1);
    require(summed.weights.count == each.weights.count);
    assert_memory_equal(summed.weights.items, each.weights.items,
                        each.weights.count * sizeof(uint64_t));
    assert_memory_equal(summed.counts.items, each.counts.items,
                        each.counts.count * sizeof(uint64_t));
}

TEST(the_largest_weights_and_counts_survive)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};
    struct selection summed = SELECT_EVERYTHING;
    const struct sample samples[] = {
        {.weight = 5, .count = 1},          {.weight = 1, .count = 1, .event = 1},
        {.weight = 7, .count = 2},          {.weight = UINT64_MAX, .count = 1, .event = 1},
        {.weight = 9, .count = UINT32_MAX},
    };

    assert_ok(sink_add(model.sink, samples, ARRAY_SIZE(samples)));
    assert_ok(recording_finish(model.writer));
    assert_ok(recording_open(PATH, &source));
    summed.summed = true;
    assert_ok(rows_scan(source, summed, &rows));
    require(rows.list.count == ARRAY_SIZE(samples));
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
        assert_int_equal(rows.list.items[i].weight, samples[i].weight);
        assert_int_equal(rows.list.items[i].count, samples[i].count);
    }
    assert_int_equal(source->info.events[1].weight, UINT64_MAX);
}

TEST(descriptions_notes_and_losses_survive)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(recording_writer) struct recording_writer *writer = NULL;
    AUTO(source) struct source *source = NULL;
    char *notes[] = {"no kernel"};
    struct profile_info info = {.engine = "perf",
                                .target = "a \n\xff",
                                .kernel_release = "6.1",
                                .kernel = true,
                                .samples = 99,
                                .notes = {notes, 1, 1},
                                .event_count = 1,
                                .events = {{"cpu", UNIT_NANOSECONDS, 99}}};
    const struct mark marks[] = {
        {MARK_ANCHOR, .anchor = {100, 5100}}, {MARK_NOTE, .note = "slow"},
        {MARK_NOTE, .note = "no kernel"},     {MARK_LOSS, .loss = {110, 3}},
        {MARK_ANCHOR, .anchor = {200, 9200}}, {MARK_LOSS, .loss = {210, 40}},
    };

    assert_ok(recording_create(PATH, &info, catalog, NULL, &writer));
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        assert_ok(sink_mark(recording_sink(writer), &marks[i]));
    assert_ok(sink_flush(recording_sink(writer), 350));
    assert_ok(recording_finish(writer));

    assert_ok(recording_open(PATH, &source));
    assert_string_equal(source->info.engine, "perf");
    assert_string_equal(source->info.target, "a \n\xff");
    assert_string_equal(source->info.kernel_release, "6.1");
    assert_string_equal(source->info.events[0].name, "cpu");
    assert_string_equal(source->info.events[0].unit, UNIT_NANOSECONDS);
    assert_true(!source->info.host && source->info.kernel && !source->info.unfinished);
    assert_int_equal(source->info.samples + source->info.events[0].samples, 0);
    assert_int_equal(source->info.start_ns, 5100);
    assert_int_equal(source->info.duration_ns, 250);
    assert_int_equal(source->info.lost, 43);
    require(source->info.notes.count == 2);
    assert_string_equal(source->info.notes.items[1], "slow");

    SCOPED(rows_free) struct rows rows = {0};
    assert_ok(rows_scan(source, (struct selection){9210, 9211, UINT32_MAX}, &rows));
    assert_int_equal(rows.lost, 40);
}

TEST(without_anchors_times_are_the_wall_clocks)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(recording_writer) struct recording_writer *writer = NULL;
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};
    struct profile_info info = {.start_ns = 700, .event_count = 1, .events = {{"cpu", "count"}}};
    const struct sample samples[] = {{INT64_MAX, 1, 1}, {INT64_MIN, 1, 1}, {800, 1, 1}};

    assert_ok(recording_create(PATH, &info, catalog, NULL, &writer));
    assert_ok(sink_add(recording_sink(writer), samples, ARRAY_SIZE(samples)));
    assert_ok(sink_flush(recording_sink(writer), 1000));
    assert_ok(recording_finish(writer));
    assert_ok(recording_open(PATH, &source));
    assert_int_equal(source->info.start_ns, 700);
    assert_int_equal(source->info.duration_ns, 300);
    assert_ok(rows_scan(source, SELECT_EVERYTHING, &rows));
    require(rows.list.count == ARRAY_SIZE(samples));
    for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
        assert_int_equal(rows.list.items[i].time_ns, samples[i].time_ns);
}

static struct catalog *scan_catalog(void)
{
    AUTO(source) struct source *source = NULL;
    struct catalog *catalog = catalog_new();

    assert_ok(recording_open(PATH, &source));
    assert_ok(source_scan(source, &SELECT_EVERYTHING, catalog, DISCARDING_SINK));
    return catalog;
}

static stack_id call(struct model *model, stack_id parent, const char *path, uint64_t address,
                     uint32_t flags)
{
    struct object object = {catalog_add_string(model->catalog, path), .kind = OBJECT_JIT};
    struct frame frame = {address, catalog_add_object(model->catalog, object), .flags = flags};

    frame.function = catalog_add_string(model->catalog, "early");
    return catalog_add_stack(model->catalog, parent, catalog_add_frame(model->catalog, frame));
}

TEST(late_names_reach_earlier_segments_and_only_unnamed_frames)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);
    stack_id stack = call(&model, 0, "[jit 7]", 0x40, FRAME_UNNAMED);

    stack = call(&model, stack, "[jit 7]", 0x41, FRAME_UNNAMED | FRAME_RETURN);
    stack = call(&model, stack, "[jit 7]", 0x41, FRAME_UNNAMED);
    stack = call(&model, stack, "[jit 8]", 0x40, FRAME_UNNAMED);
    stack = call(&model, stack, "[jit 7]", 0x40, 0);
    call(&model, stack, "[never sampled]", 0, 0);
    assert_ok(sink_add(model.sink, &(struct sample){.count = 1, .stack = stack}, 1));
    assert_ok(model_flush(&model));
    catalog_clear(model.catalog);
    assert_ok(sink_mark(model.sink,
                        &(struct mark){MARK_LATE_NAME, .late_name = {"[jit 7]", 0x40, "late"}}));
    assert_ok(recording_finish(model.writer));

    AUTO(catalog) struct catalog *catalog = scan_catalog();
    const char *const names[] = {"late", "late", "early", "early", "early"};
    const uint32_t flags[] = {0, FRAME_RETURN, FRAME_UNNAMED, FRAME_UNNAMED, 0};
    require(catalog->stacks.count == 1 + ARRAY_SIZE(names));
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, i + 1).frame);

        assert_string_equal(catalog_string(catalog, frame.function), names[i]);
        assert_int_equal(frame.flags, flags[i]);
    }
}

static struct error *refuse(struct sink *sink, const struct sample *samples, size_t count)
{
    (void)sink, (void)samples, (void)count;
    return error_new("enough");
}

TEST(the_sinks_error_is_returned_unchanged)
{
    SCOPED(model_free) struct model model = model_record(PATH, 0, 10);
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};

    assert_ok(recording_open(PATH, &source));
    AUTO(error)
    struct error *error =
        source_scan(source, &SELECT_EVERYTHING, model.catalog, &(struct sink){.add = refuse});
    require(error);
    assert_string_equal(error->message, "enough");
    assert_ok(rows_scan(source, SELECT_EVERYTHING, &rows));
    assert_rows_equal(&rows, &model.rows, 10);
}

TEST(the_writer_refuses_what_a_reader_would)
{
    SCOPED(model_free) struct model deep = model_start(PATH, 0);
    SCOPED(model_free) struct model wrong = model_start("b.perch", 0);
    SCOPED(model_free) struct model cleared = model_start("c.perch", 0);
    struct sample sample = {.count = 1};

    for (int depth = 0; depth < MAX_STORED_FRAMES; depth++)
        sample.stack = call(&deep, sample.stack, "", 1, 0);
    assert_ok(sink_add(deep.sink, &sample, 1));
    assert_ok(model_flush(&deep));
    sample.stack = call(&deep, sample.stack, "", 1, 0);
    assert_fails(sink_add(deep.sink, &sample, 1), "more than 32767 frames");
    assert_fails(recording_finish(deep.writer), "more than 32767 frames");
    AUTO(catalog) struct catalog *catalog = scan_catalog();
    assert_int_equal(catalog->stacks.count, 1 + MAX_STORED_FRAMES);

    assert_fails(sink_add(wrong.sink, &(struct sample){.count = 1, .event = MODEL_EVENTS}, 1),
                 "unknown id");

    assert_ok(model_add(&cleared, 1));
    catalog_clear(cleared.catalog);
    assert_fails(model_flush(&cleared), "cleared before a flush");
}

/* One thread at 10 kHz, with 4 µs of jitter, among 4,096 equally likely stacks: 24 bits a sample.
 */
TEST(steady_samples_take_little_more_than_their_entropy)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);
    const size_t count = 400000;
    struct stat status;

    for (int stack = 0; stack < 4096; stack++)
        call(&model, 0, "", stack, 0);
    for (size_t i = 1; i <= count; i++) {
        struct sample sample = {.weight = 100 * NS_PER_US, .count = 1};

        model.now_ns += 100 * NS_PER_US;
        sample.time_ns = model.now_ns + (int64_t)random_below(&model.random, 4096);
        sample.stack = 1 + random_below(&model.random, 4096);
        assert_ok(sink_add(model.sink, &sample, 1));
        if (i % 20000 == 0)
            assert_ok(model_flush(&model));
    }
    assert_ok(recording_finish(model.writer));
    assert_int_equal(stat(PATH, &status), 0);
    assert_in_range(status.st_size, 3 * count, 3.6 * count);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(samples_and_totals_survive),
        scratch_test(selections_agree_with_a_plain_filter),
        scratch_test(without_tasks_fewer_samples_give_the_same_totals),
        scratch_test(the_largest_weights_and_counts_survive),
        scratch_test(descriptions_notes_and_losses_survive),
        scratch_test(without_anchors_times_are_the_wall_clocks),
        scratch_test(late_names_reach_earlier_segments_and_only_unnamed_frames),
        scratch_test(the_sinks_error_is_returned_unchanged),
        scratch_test(the_writer_refuses_what_a_reader_would),
        scratch_test(steady_samples_take_little_more_than_their_entropy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
