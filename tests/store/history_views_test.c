/* What the views and exports make of a store whose first day has aged into hours. */
#include <time.h>

#include "export/copy.h"
#include "export/documents.h"
#include "export/jsonl.h"
#include "feed.h"
#include "query/align.h"
#include "query/timeline.h"
#include "store/recording.h"
#include "support/scratch.h"
#include "support/sinks.h"
#include "terminal/coverage_text.h"

#define HOUR 6L

struct scene {
    struct feed feed;
    struct filter filter;
    struct source *source;
    struct query *query;
};

static void scene_free(struct scene *scene)
{
    query_free(TAKE(scene->query));
    source_close(TAKE(scene->source));
}

static void start_query(struct scene *scene, int64_t since_ns, int64_t until_ns)
{
    struct query_options options = {&scene->filter, .all_events = true, .search.root_fd = OWN_ROOT};

    scene->filter = (struct filter){since_ns, until_ns};
    assert_ok(query_new(scene->source, &options, &scene->query));
}

/* Asks about five minutes of 03:00 to 04:00, which has a gap, or else about the whole day. */
static void set_scene(struct scene *scene, const char *zone, bool whole_day)
{
    struct feed *feed = &scene->feed;
    int64_t gap_ns = 3 * HOUR_NS + 30 * MINUTE_NS;
    int64_t since_ns = MIDNIGHT_NS + (whole_day ? 0 : 3 * HOUR_NS + 10 * MINUTE_NS);

    setenv("TZ", zone, 1);
    tzset();
    *feed = (struct feed){10 * MINUTE_NS, .samples_per_tick = 20, .stacks = 60};
    feed_open(feed);
    feed_mark(feed, (struct mark){MARK_RATE, .rate = {0, 97000}});
    feed_ticks(feed, 3 * HOUR + 4, TENDED);
    feed_mark(feed,
              (struct mark){MARK_GAP, .gap = {gap_ns, gap_ns + 2 * MINUTE_NS, GAP_OVER_BUDGET}});
    feed_mark(feed, (struct mark){MARK_RATE, .rate = {feed_now(feed), 12500}});
    feed_ticks(feed, 21 * HOUR - 3, TENDED);
    feed_close(feed);
    remove_all(".samples.");
    remove_all(".minutes.");
    assert_ok(history_source_open(STORE, &scene->source));
    start_query(scene, since_ns, since_ns + (whole_day ? DAY_NS : 5 * MINUTE_NS));
}

static void assert_tells_of_the_hour(const struct scene *scene)
{
    const struct profile_info *info = query_info(scene->query);
    AUTO_FREE char *gaps = describe_gaps(info);
    AUTO_FREE char *rates = describe_rates(&info->coverage);

    assert_int_equal(info->samples, feed_amount(&scene->feed, 3 * HOUR, 4 * HOUR).samples);
    assert_int_equal(info->start_ns, MIDNIGHT_NS + 3 * HOUR_NS);
    assert_int_equal(info->duration_ns, HOUR_NS);
    assert_string_equal(rates, "12.5 to 97 Hz");
    assert_string_equal(gaps, "a gap of 2m 00s (paused to stay within the CPU budget), from "
                              "2023-11-15 03:30:00 to 03:32:00");
}

TEST(five_minutes_of_hourly_data_are_one_bar_of_an_hour)
{
    SCOPED(scene_free) struct scene scene = {0};
    SCOPED(table_free) struct table table = {0};

    set_scene(&scene, "UTC", false);
    assert_ok(table_of_time(scene.query, 30, &table));
    assert_int_equal(table.rows.count, 1);
    assert_int_equal(table.interval_ns, HOUR_NS);
    assert_tells_of_the_hour(&scene);

    AUTO_FREE char *rounding = describe_rounding(query_info(scene.query));
    assert_string_equal(rounding, "the time was rounded to 2023-11-15 03:00:00 to 04:00:00, since "
                                  "its samples have aged into totals per hour");

    json_t *document = info_document(query_info(scene.query));
    json_t *gaps = json_object_get(document, "gaps");
    assert_int_equal(json_integer_value(json_object_get(gaps, "over_budget_ns")), 2 * MINUTE_NS);
    assert_int_equal(json_integer_value(json_object_get(document, "resolution_ns")), HOUR_NS);
    json_decref(document);
}

TEST(bars_do_not_cut_through_hours_in_a_zone_of_half_hours)
{
    SCOPED(scene_free) struct scene scene = {0};
    SCOPED(table_free) struct table table = {0};

    set_scene(&scene, "IST-5:30", true);
    assert_ok(table_of_time(scene.query, 1000, &table));
    assert_int_equal(table.rows.count, 24);
    vector_for_each (row, &table.rows) {
        int64_t tick = (row->start_ns - MIDNIGHT_NS) / scene.feed.tick_ns;

        assert_int_equal(row->self, feed_amount(&scene.feed, tick, tick + HOUR).weight);
    }
}

TEST(jsonl_gives_each_total_once_with_its_samples)
{
    SCOPED(scene_free) struct scene scene = {0};
    AUTO_FREE char *text = NULL;
    size_t size;
    uint64_t samples = 0;

    set_scene(&scene, "UTC", true);

    FILE *out = open_memstream(&text, &size);
    assert_ok(export_jsonl(scene.query, (struct jsonl_options){.window_samples = 300}, out));
    fclose(out);
    for (const char *at = text; (at = strstr(at, "\"samples\": ")); at++)
        samples += strtoul(at + strlen("\"samples\": "), NULL, 10);
    assert_int_equal(samples, feed_amount(&scene.feed, 0, 24 * HOUR).samples);
}

TEST(a_copy_keeps_gaps_rates_and_resolution)
{
    SCOPED(scene_free) struct scene scene = {0};
    SCOPED(table_free) struct table table = {0};
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(recording_writer) struct recording_writer *writer = NULL;

    set_scene(&scene, "UTC", false);
    assert_ok(recording_create("copy.perch", query_info(scene.query), catalog, NULL, &writer));
    assert_ok(export_copy(scene.query, catalog, recording_sink(writer)));
    assert_ok(recording_finish(writer));
    scene_free(&scene);

    assert_ok(recording_open("copy.perch", &scene.source));
    start_query(&scene, scene.filter.since_ns, scene.filter.until_ns);
    assert_ok(table_of_time(scene.query, 30, &table));
    assert_tells_of_the_hour(&scene);
}

static const struct profile_info *ask_by(struct scene *scene, struct clock_face face,
                                         const char *window)
{
    struct query_options options = {&scene->filter, .all_events = true, .search.root_fd = OWN_ROOT};
    struct source *store;

    scene_free(scene);
    scene->filter = FILTER_NOTHING;
    scene->filter.clock = face;
    assert_ok(time_window_parse(window, MIDNIGHT_NS, &scene->filter.window));
    assert_ok(history_source_open(STORE, &store));
    assert_ok(history_source_read_clocks(store));
    assert_ok(source_align(&store, (const char *[]){STORE}, 1, &scene->filter, &scene->source));
    assert_ok(query_new(scene->source, &options, &scene->query));
    assert_ok(query_scan(scene->query, 0, DISCARDING_SINK));
    return query_info(scene->query);
}

TEST(the_monotonic_clock_is_that_of_the_latest_boot)
{
    SCOPED(scene_free)
    struct scene scene = {.feed = {MINUTE_NS, .samples_per_tick = 20, .stacks = 60}};
    struct feed *feed = &scene.feed;
    struct clock_face monotonic = {CLOCK_ID_MONOTONIC};

    feed_open(feed);
    feed_ticks(feed, 30, UNTENDED);
    feed_close(feed);
    feed->tick = 101;
    feed->boot_ns = 100 * MINUTE_NS;
    feed_open(feed);
    feed_ticks(feed, 40, TENDED);
    feed_close(feed);

    const struct profile_info *info = ask_by(&scene, monotonic, "..");
    assert_int_equal(info->samples, feed_amount(feed, 101, 141).samples);
    assert_int_equal(info->start_ns, MINUTE_NS);
    assert_int_equal(info->duration_ns, 40 * MINUTE_NS);
    assert_int_equal(coverage_gap_ns(&info->coverage), 0);
    assert_non_null(strstr(info->notes.items[0], "earlier boot"));

    info = ask_by(&scene, monotonic, "900.0..1500.0");
    assert_int_equal(info->events[0].weight + info->events[1].weight,
                     feed_amount(feed, 115, 125).weight);

    info = ask_by(&scene, (struct clock_face){.offset = HOUR_NS},
                  "2023-11-15T01:10:00Z..2023-11-15T02:50:00Z");
    assert_int_equal(info->samples,
                     feed_amount(feed, 10, 30).samples + feed_amount(feed, 101, 110).samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(five_minutes_of_hourly_data_are_one_bar_of_an_hour),
        scratch_test(bars_do_not_cut_through_hours_in_a_zone_of_half_hours),
        scratch_test(jsonl_gives_each_total_once_with_its_samples),
        scratch_test(a_copy_keeps_gaps_rates_and_resolution),
        scratch_test(the_monotonic_clock_is_that_of_the_latest_boot),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
