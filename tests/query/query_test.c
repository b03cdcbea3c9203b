#include "query/memory_source.h"
#include "query/merge.h"
#include "support/sinks.h"

/* Each sample's weight is its own bit, so a total says exactly which passed. */
static struct memory_source *mixed_source(void)
{
    struct memory_source *source = memory_source_new("wall,page-faults");

    ADD(source, "main;parse;libc.so.6!malloc", 1, .at_ns = 100, .cgroup = "/a", .host = "one",
        .label = "tenant=red", .state = STATE_RUNNING);
    ADD(source, "main;parse;^next_token", 2, .at_ns = 200, .tid = 11, .comm = "worker",
        .cgroup = "/a/b", .host = "one", .label = "tenant=blue", .state = STATE_SLEEPING);
    ADD(source, "[truncated];libc.so.6!qsort;compare", 4, .at_ns = 300, .pid = 20, .count = 3,
        .comm = "worker2", .cgroup = "/ab", .host = "two", .state = STATE_IO);
    ADD(source, "main;touch", 8, .at_ns = 400, .event = 1);
    memory_source_lose(source, 150, 7);
    return source;
}

static void check_passes(struct filter *filter, uint64_t expected, enum verdict verdict)
{
    AUTO(memory_source) struct memory_source *source = mixed_source();
    AUTO(query) struct query *query = query_over(&source->source, filter);

    free(scanned_stacks(query));
    assert_int_equal(query_info(query)->events[0].weight, expected);
    assert_int_equal(query_best_verdict(query), verdict);
    filter_free(filter);
}

#define CHECK_TEXTS(field, expected, verdict, ...)         \
    do {                                                   \
        const char *texts[] = {__VA_ARGS__};               \
        struct filter filter = FILTER_NOTHING;             \
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)     \
            vector_push(&filter.field, xstrdup(texts[i])); \
        check_passes(&filter, expected, verdict);          \
    } while (0)

TEST(filters_by_thread)
{
    struct filter filter = FILTER_NOTHING;

    check_passes(&filter, 7, PASSES);
    vector_push(&filter.pids, 10);
    check_passes(&filter, 3, PASSES);
    vector_push(&filter.tids, 11);
    vector_push(&filter.tids, 20);
    check_passes(&filter, 6, PASSES);
    vector_push(&filter.pids, 20);
    vector_push(&filter.tids, 11);
    check_passes(&filter, 0, FAILS_TID);
    vector_push(&filter.states, STATE_IO);
    vector_push(&filter.states, STATE_RUNNING);
    check_passes(&filter, 5, PASSES);
}

TEST(names_and_hosts_must_match_whole)
{
    CHECK_TEXTS(comms, 2, PASSES, "worker");
    CHECK_TEXTS(comms, 0, FAILS_COMM, "work");
    CHECK_TEXTS(hosts, 4, PASSES, "two", "three");
}

TEST(a_cgroup_includes_its_subtree_but_not_a_longer_name)
{
    CHECK_TEXTS(cgroups, 3, PASSES, "/a");
    CHECK_TEXTS(cgroups, 3, PASSES, "a/");
    CHECK_TEXTS(cgroups, 2, PASSES, "/a/b");
    CHECK_TEXTS(cgroups, 7, PASSES, "/");
    CHECK_TEXTS(cgroups, 0, FAILS_CGROUP, "/b");
}

TEST(labels_need_every_key_and_any_value)
{
    CHECK_TEXTS(labels, 1, PASSES, "tenant=red");
    CHECK_TEXTS(labels, 3, PASSES, "tenant=red", "tenant=blue");
    CHECK_TEXTS(labels, 0, FAILS_LABEL, "tenant=red", "zone=west");
    CHECK_TEXTS(labels, 4, PASSES, "tenant=");
}

TEST(object_looks_at_the_leaf_and_patterns_at_every_frame)
{
    CHECK_TEXTS(objects, 1, PASSES, "libc");
    CHECK_TEXTS(match, 3, PASSES, "^pars");
    CHECK_TEXTS(match, 6, PASSES, "token$|qsort");
    CHECK_TEXTS(match, 0, FAILS_MATCH, "main;parse");
    CHECK_TEXTS(exclude, 2, PASSES, "malloc", "truncated");
    CHECK_TEXTS(exclude, 0, FAILS_EXCLUDE, ".");
    assert_fails(matcher_check_pattern("a("), "'a(' is not a regular expression");
}

TEST(totals_follow_the_window)
{
    AUTO(memory_source) struct memory_source *source = mixed_source();
    struct filter filter = {.since_ns = START_NS + 200, .until_ns = START_NS + 400};
    AUTO(query) struct query *all = query_over(&source->source, NULL);
    AUTO(query) struct query *late = query_over(&source->source, &filter);

    for (int scan = 0; scan < 2; scan++) {
        free(scanned_stacks(all));
        assert_int_equal(query_info(all)->samples, 5);
        assert_int_equal(query_info(all)->lost, 7);
        assert_int_equal(query_info(all)->truncated, 3);
    }
    assert_text(scanned_stacks(late), "main;parse;next_token 2|[truncated];qsort;compare 4|");
    assert_int_equal(query_info(late)->lost, 0);
    assert_int_equal(query_info(late)->start_ns, START_NS + 200);
    assert_int_equal(query_info(late)->duration_ns, 200);
}

TEST(chooses_events_by_name)
{
    AUTO(memory_source) struct memory_source *source = mixed_source();
    struct filter filter = FILTER_NOTHING;
    struct query *none;

    filter.event = "page-faults";
    AUTO(query) struct query *query = query_over(&source->source, &filter);
    assert_text(scanned_stacks(query), "main;touch 8|");
    assert_string_equal(query_info(query)->events[0].unit, UNIT_COUNT);

    filter.event = "cycles";
    AUTO(error)
    struct error *error = query_new(&source->source, &(struct query_options){&filter}, &none);
    require(error);
    assert_string_equal(error->hint, "it has wall, page-faults");
}

TEST(no_inline_drops_stored_inlined_frames_and_an_empty_stack_is_named)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");

    ADD(source, "main;^a;b;^c;^d");
    ADD(source, "");
    AUTO(query)
    struct query *query = query_with(&source->source, (struct query_options){.no_inline = true});
    assert_text(scanned_stacks(query), "main;b 1|[unknown] 1|");
}

static struct error *refuse(void *context, enum activity activity, uint64_t done, uint64_t total)
{
    (void)context;
    assert_int_equal(activity, ACTIVITY_READING);
    return error_new("%d of %d", (int)done, (int)total);
}

TEST(the_monitor_can_stop_a_scan)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");

    for (int i = 0; i < 2000; i++)
        ADD(source, "main");
    AUTO(query)
    struct query *query = query_with(&source->source, (struct query_options){.monitor = {refuse}});
    assert_fails(query_scan(query, 0, DISCARDING_SINK), "of 2000");
    assert_in_range(query_info(query)->samples, 1, 1999);
}

TEST(merged_sources_match_events_by_name)
{
    struct memory_source *a = memory_source_new("cpu,faults"), *b = memory_source_new("io,faults");
    AUTO(source) struct source *merged = NULL;
    struct filter filter = FILTER_NOTHING;

    ADD(a, "a", 1);
    ADD(a, "b", 2, .event = 1);
    ADD(b, "c", 4);
    ADD(b, "d", 8, .event = 1);
    a->source.info.host = xstrdup("one");
    b->source.info.host = xstrdup("two");
    b->source.info.start_ns -= NS_PER_SECOND;
    assert_ok(source_merge((struct source *[]){&a->source, &b->source}, 2, &merged));
    assert_string_equal(merged->info.host, "one; two");
    assert_int_equal(merged->info.duration_ns, 11 * NS_PER_SECOND);

    AUTO(query) struct query *all = query_with(merged, (struct query_options){.all_events = true});
    free(scanned_stacks(all));
    assert_int_equal(query_info(all)->event_count, 3);
    assert_int_equal(query_info(all)->events[1].weight, 10);
    assert_int_equal(query_info(all)->events[2].weight, 4);

    filter.event = "io";
    AUTO(query) struct query *io = query_over(merged, &filter);
    assert_text(scanned_stacks(io), "c 4|");
}

TEST(an_event_in_two_units_is_not_merged)
{
    struct memory_source *a = memory_source_new("cpu"), *b = memory_source_new("cpu");
    struct source *merged;

    free(b->source.info.events[0].unit);
    b->source.info.events[0].unit = xstrdup(UNIT_COUNT);
    assert_fails(source_merge((struct source *[]){&a->source, &b->source}, 2, &merged),
                 "event cpu is in nanoseconds in one source and in count in another");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_by_thread),
        cmocka_unit_test(names_and_hosts_must_match_whole),
        cmocka_unit_test(a_cgroup_includes_its_subtree_but_not_a_longer_name),
        cmocka_unit_test(labels_need_every_key_and_any_value),
        cmocka_unit_test(object_looks_at_the_leaf_and_patterns_at_every_frame),
        cmocka_unit_test(totals_follow_the_window),
        cmocka_unit_test(chooses_events_by_name),
        cmocka_unit_test(no_inline_drops_stored_inlined_frames_and_an_empty_stack_is_named),
        cmocka_unit_test(the_monitor_can_stop_a_scan),
        cmocka_unit_test(merged_sources_match_events_by_name),
        cmocka_unit_test(an_event_in_two_units_is_not_merged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
