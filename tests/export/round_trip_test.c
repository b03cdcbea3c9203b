/* The formats that Perch both writes and reads. */
#include "export/exported.h"
#include "import/import.h"
#include "support/profiles.h"

static const char *const formats[] = {"pprof", "speedscope"};

static struct source *imported(struct bytes file)
{
    struct source *source;

    assert_ok(import_read(input_from_bytes(file), "file",
                          &(struct import_options){.search.root_fd = OWN_ROOT}, &source));
    return source;
}

static struct source *through(struct source *source, const char *format)
{
    SCOPED(buffer_free) struct buffer file = exported(source, format);

    return imported(buffer_bytes(&file));
}

static char *folded(struct source *source)
{
    return (char *)exported(source, "folded").data;
}

TEST(names_stacks_and_weights_survive)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        AUTO(memory_source)
        struct memory_source *source = memory_source_new(seed % 2 ? "wall" : "faults");
        struct catalog *catalog = source->catalog;
        struct random random = {seed};

        for (size_t i = 0; i < 5 * seed; i++) {
            struct frame frame = {.address = random_number(&random), .flags = FRAME_RESOLVED};

            frame.function = random_string(&random, catalog);
            frame.flags |= random_below(&random, 3) ? 0 : FRAME_INLINED;

            stack_id parent = random_below(&random, catalog->stacks.count);
            stack_id stack = catalog_add_stack(catalog, parent, catalog_add_frame(catalog, frame));
            ADD(source, .stack_id = stack, .weight = random_number(&random) >> 10);
            source->samples.items[i].task = random_task(&random, catalog);
        }

        AUTO_FREE char *expected = folded(&source->source);
        for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
            AUTO(source) struct source *copy = through(&source->source, formats[i]);

            assert_text(folded(copy), expected);
            assert_string_equal(copy->info.events[0].name, source->source.info.events[0].name);
            assert_string_equal(copy->info.events[0].unit, source->source.info.events[0].unit);
        }
    }
}

TEST(fractional_counts_survive)
{
    const char *text = "main;f 0.000001\nmain;g 12.5\n";
    AUTO(source) struct source *source = imported(text_bytes(text));

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        AUTO(source) struct source *copy = through(source, formats[i]);

        assert_string_equal(copy->info.events[0].unit, UNIT_MILLIONTHS);
        assert_int_equal(copy->info.events[0].weight, 12500001);
    }
}

struct keeper {
    struct sink sink;
    struct sample last;
};

static struct error *keep_last(struct sink *sink, const struct sample *samples, size_t count)
{
    container_of(sink, struct keeper, sink)->last = samples[count - 1];
    return NULL;
}

TEST(pprof_keeps_the_thread_its_state_and_its_labels)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("wall");

    for (int i = 0; i < 2; i++)
        ADD(source, "[truncated];libc.so!f;libc.so!g", 5, .count = 3, .pid = 41, .tid = 43,
            .comm = "worker", .cgroup = "/a", .host = "h", .label = "thread=mine",
            .state = STATE_IO);

    AUTO(source) struct source *copy = through(&source->source, "pprof");
    AUTO(query) struct query *query = query_over(copy, NULL);
    const struct catalog *catalog = query_catalog(query);
    struct keeper keeper = {{keep_last}};
    assert_ok(query_scan(query, NEED_NAMES, &keeper.sink));

    struct task task = catalog_task(catalog, keeper.last.task);
    assert_int_equal(keeper.last.weight, 10);
    assert_int_equal(keeper.last.count, 6);
    assert_int_equal(keeper.last.state, STATE_IO);
    assert_int_equal(digest_task(catalog, keeper.last.task),
                     digest_task(source->catalog, source->samples.items[0].task));
    assert_string_equal(catalog_string(catalog, catalog_find_label(catalog, task.labels, "thread")),
                        "mine");
    assert_int_equal(query_info(query)->truncated, 6);
    assert_int_equal(copy->info.start_ns, START_NS);
    assert_int_equal(copy->info.duration_ns, 10 * NS_PER_SECOND);
}

TEST(an_inlined_call_stays_one)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");

    ADD(source, "main;^f;^g;h;^f", 1);
    ADD(source, "main;^f", 2);

    AUTO(source) struct source *copy = through(&source->source, "pprof");
    AUTO(query) struct query *query = query_with(copy, (struct query_options){.no_inline = true});
    assert_text(scanned_stacks(query), "main;h 1|main 2|");
}

TEST(a_weight_that_pprof_cannot_hold_is_refused)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");

    ADD(source, "main", (uint64_t)INT64_MAX + 1);

    AUTO(query) struct query *query = query_over(&source->source, NULL);
    assert_fails(export_format_named("pprof")->write(query, NULL, NULL), "63 bits");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_stacks_and_weights_survive),
        cmocka_unit_test(fractional_counts_survive),
        cmocka_unit_test(pprof_keeps_the_thread_its_state_and_its_labels),
        cmocka_unit_test(an_inlined_call_stays_one),
        cmocka_unit_test(a_weight_that_pprof_cannot_hold_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
