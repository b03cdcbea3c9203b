#include "query/recent.h"

#include <pthread.h>
#include <stdatomic.h>

#include "query/memory_source.h"

struct fixture {
    struct catalog *catalog;
    struct recent *recent;
    atomic_bool is_done;
};

static void fixture_free(struct fixture *fixture)
{
    recent_free(fixture->recent);
    catalog_free(fixture->catalog);
}

static void fixture_init(struct fixture *fixture, int64_t window_ns)
{
    struct profile_info info = {.event_count = 1,
                                .events = {{xstrdup("cpu"), xstrdup(UNIT_COUNT)}}};

    fixture->catalog = catalog_new();
    fixture->recent = recent_new(&info, fixture->catalog, window_ns, 0);
}

static void add(struct fixture *fixture, const char *function, uint64_t weight)
{
    struct catalog *catalog = fixture->catalog;
    struct frame frame = {.function = catalog_add_string(catalog, function)};
    struct sample sample = {.weight = weight, .count = 1};

    sample.stack = catalog_add_stack(catalog, 0, catalog_add_frame(catalog, frame));
    assert_ok(sink_add(recent_sink(fixture->recent), &sample, 1));
}

static char *stacks_of(struct fixture *fixture)
{
    AUTO(query) struct query *query = query_over(recent_source(fixture->recent), NULL);

    return scanned_stacks(query);
}

TEST(the_window_slides_and_outlasts_a_cleared_catalog)
{
    SCOPED(fixture_free) struct fixture fixture = {0};

    fixture_init(&fixture, 2 * NS_PER_SECOND);
    add(&fixture, "early", 1);
    add(&fixture, "early", 2);
    catalog_clear(fixture.catalog);
    add(&fixture, "other", 4);
    assert_false(recent_refresh(fixture.recent));
    recent_advance(fixture.recent, NS_PER_SECOND);
    add(&fixture, "late", 8);
    recent_advance(fixture.recent, 2 * NS_PER_SECOND);
    assert_true(recent_refresh(fixture.recent));
    assert_text(stacks_of(&fixture), "early 3|other 4|late 8|");

    /* A reader that has paused keeps what it had. */
    recent_advance(fixture.recent, 3 * NS_PER_SECOND);
    assert_text(stacks_of(&fixture), "early 3|other 4|late 8|");
    assert_true(recent_refresh(fixture.recent));
    assert_text(stacks_of(&fixture), "late 8|");
    assert_int_equal(recent_source(fixture.recent)->info.duration_ns, 2 * NS_PER_SECOND);
}

TEST(a_window_that_is_too_large_is_cut_short)
{
    SCOPED(fixture_free) struct fixture fixture = {0};
    const int count = 2 * MAX_RECENT_BYTES / (64 * KIB);

    fixture_init(&fixture, 600 * NS_PER_SECOND);
    for (int i = 1; i <= count; i++) {
        AUTO_FREE char *name = xasprintf("%*d", (int)(64 * KIB), i);

        add(&fixture, name, 1);
        catalog_clear(fixture.catalog);
        recent_advance(fixture.recent, i);
    }
    assert_true(recent_refresh(fixture.recent));
    assert_in_range(recent_source(fixture.recent)->info.duration_ns, count / 4, count / 2);
}

static void *write_slices(void *context)
{
    struct fixture *fixture = context;

    for (int64_t second = 1; second <= 3000; second++) {
        add(fixture, "steady", 5);
        recent_advance(fixture->recent, second * NS_PER_SECOND);
    }
    fixture->is_done = true;
    return NULL;
}

TEST(a_reader_sees_whole_windows_while_another_thread_writes)
{
    SCOPED(fixture_free) struct fixture fixture = {0};
    pthread_t writer;

    fixture_init(&fixture, 4 * NS_PER_SECOND);
    assert_int_equal(pthread_create(&writer, NULL, write_slices, &fixture), 0);
    for (bool is_last = false; !is_last;) {
        is_last = fixture.is_done;
        recent_refresh(fixture.recent);

        AUTO_FREE char *stacks = stacks_of(&fixture);
        int64_t seconds = recent_source(fixture.recent)->info.duration_ns / NS_PER_SECOND;
        assert_in_range(seconds, is_last ? 4 : 0, 4);
        assert_int_equal(strlen(stacks), seconds * strlen("steady 5|"));
    }
    pthread_join(writer, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_slides_and_outlasts_a_cleared_catalog),
        cmocka_unit_test(a_window_that_is_too_large_is_cut_short),
        cmocka_unit_test(a_reader_sees_whole_windows_while_another_thread_writes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
