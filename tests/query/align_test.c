/* Recordings whose clocks are known by construction, read by each clock. */
#include "query/align.h"

#include <inttypes.h>

#include "export/jsonl.h"
#include "store/recording.h"
#include "support/random.h"
#include "support/scratch.h"

#define SECOND NS_PER_SECOND
#define WALL (1800000000 * SECOND)
#define GUEST_OFFSET (1000 * SECOND)

/* A sample at each of `seconds`, which weighs that many. */
static void write_recording(const char *path, const struct mark *marks, size_t mark_count,
                            const int *seconds, size_t count)
{
    struct profile_info info = {.event_count = 1, .events = {{"cpu", UNIT_NANOSECONDS}}};
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(recording_writer) struct recording_writer *writer = NULL;

    unlink(path);
    assert_ok(recording_create(path, &info, catalog, NULL, &writer));
    for (size_t i = 0; i < mark_count; i++)
        assert_ok(sink_mark(recording_sink(writer), &marks[i]));
    for (size_t i = 0; i < count; i++)
        assert_ok(sink_add(recording_sink(writer),
                           &(struct sample){seconds[i] * SECOND, seconds[i], 1}, 1));
    assert_ok(sink_flush(recording_sink(writer), (seconds[count - 1] + 1) * SECOND));
    assert_ok(recording_finish(writer));
}

#define WRITE(path, marks, ...)                                           \
    write_recording(path, marks, ARRAY_SIZE(marks), (int[]){__VA_ARGS__}, \
                    ARRAY_SIZE(((int[]){__VA_ARGS__})))

static struct mark anchor(int64_t second, int64_t wall_second, uint64_t tsc, uint64_t boot)
{
    return (struct mark){
        MARK_ANCHOR, .anchor = {second * SECOND, WALL + wall_second * SECOND, tsc, .boot = boot}};
}

/* "WEIGHT@SECONDS " for each line of the export, and then the notes. A window of two samples makes
 * the export take several passes. */
static struct error *list(const char *paths, struct filter filter, struct buffer *out)
{
    AUTO_FREE char *copy = xstrdup(paths);
    AUTO(source) struct source *source = NULL;
    AUTO(query) struct query *query = NULL;
    AUTO_FREE char *text = NULL;
    struct source *sources[2];
    const char *names[2];
    size_t count = 0, size;

    for (char *rest = copy; rest; count++) {
        names[count] = strsep(&rest, " ");
        assert_ok(recording_open(names[count], &sources[count]));
    }
    TRY(source_align(sources, names, count, &filter, &source));
    assert_ok(
        query_new(source, &(struct query_options){&filter, .search.root_fd = OWN_ROOT}, &query));

    FILE *stream = open_memstream(&text, &size);
    assert_ok(export_jsonl(query, (struct jsonl_options){.window_samples = 2}, stream));
    fclose(stream);
    for (const char *line = text; *line; line = strchr(line, '\n') + 1) {
        uint64_t time = strtoull(line + strlen("{\"time\": \""), NULL, 10);

        buffer_printf(out, "%ld@%.9g ", strtol(strstr(line, "weight") + 8, NULL, 10),
                      (double)(time >= WALL ? time - WALL : time) / SECOND);
    }
    vector_for_each (note, &query_info(query)->notes)
        buffer_printf(out, "[%s]", *note);
    return NULL;
}

static struct filter by(enum clock_id id, const char *window)
{
    struct filter filter = FILTER_NOTHING;

    filter.clock.id = id;
    assert_ok(time_window_parse(window, WALL, &filter.window));
    return filter;
}

static void assert_listing(const char *paths, struct filter filter, const char *expected)
{
    SCOPED(buffer_free) struct buffer found = {0};

    assert_ok(list(paths, filter, &found));
    assert_string_equal(buffer_text(&found), expected);
}

/* The host's TSC runs at 2 GHz and its guest's at 1.5 GHz. The guest's wall clock is an hour out.
 */
static void write_host_and_guest(uint64_t guest_offset)
{
    const struct mark host[] = {
        anchor(100, 0, 200 * SECOND, 1),
        anchor(110, 10, 220 * SECOND, 1),
        {MARK_GUEST_SCALE, .guest_scale = {0, {GUEST_OFFSET, 3ULL << 46, 48}}},
        {MARK_PVCLOCK,
         .pvclock = {108 * SECOND, {GUEST_OFFSET + 162 * SECOND, 58 * SECOND, 0xaaaaaaab}}},
    };
    const struct mark guest[] = {
        anchor(10, 3600, guest_offset + 153 * SECOND, 2),
        anchor(16, 3606, guest_offset + 162 * SECOND, 2),
    };

    WRITE("host", host, 102, 104, 106);
    WRITE("guest", guest, 11, 13);
}

#define PLACED "[guest is of the guest in host, and is placed by its TSC]"

TEST(a_host_and_its_guest_line_up_by_every_clock)
{
    write_host_and_guest(GUEST_OFFSET);
    assert_listing("host guest", by(CLOCK_ID_REALTIME, ".."),
                   "102@2 11@3 104@4 13@5 106@6 " PLACED);
    assert_listing("guest host", by(CLOCK_ID_MONOTONIC, "102.5..105.5"),
                   "11@103 104@104 13@105 " PLACED);
    assert_listing("guest host", by(CLOCK_ID_TSC, "207000000000.."),
                   "104@208 13@210 106@212 " PLACED);
    assert_listing("host guest", by(CLOCK_ID_GUEST_TSC, "..1156100000000"),
                   "102@1153 11@1154.5 104@1156 " PLACED);
    assert_listing("host guest", by(CLOCK_ID_KVMCLOCK, ".."),
                   "102@52 11@53 104@54 13@55 106@56 " PLACED);
}

/* As when a guest that was recording is restored from a snapshot: its counter starts at 0, and is
 * then set to where it was. */
TEST(a_guests_tsc_stands_where_the_host_did_not_see_it)
{
    const struct mark host[] = {
        anchor(100, 0, 100 * SECOND, 1),
        anchor(110, 10, 110 * SECOND, 1),
        {MARK_GUEST_SCALE, .guest_scale = {101 * SECOND, {-101 * SECOND, 1}}},
        {MARK_GUEST_SCALE, .guest_scale = {104 * SECOND, {GUEST_OFFSET, 1}}},
    };
    const struct mark guest[] = {
        anchor(10, 3600, GUEST_OFFSET + 99 * SECOND, 2),
        anchor(20, 3610, GUEST_OFFSET + 109 * SECOND, 2),
    };

    WRITE("host", host, 102, 106);
    WRITE("guest", guest, 11, 14, 16);
    assert_listing("host guest", by(CLOCK_ID_GUEST_TSC, ".."),
                   "102@1 11@1100 14@1103 16@1105 106@1106 " PLACED);
    assert_listing("host guest", by(CLOCK_ID_GUEST_TSC, "1102000000000..1104000000000"),
                   "14@1103 " PLACED);
    assert_listing("host guest", by(CLOCK_ID_REALTIME, ".."), "11@0 102@2 14@3 16@5 106@6 " PLACED);
}

TEST(a_recording_of_some_other_machine_keeps_its_own_clocks)
{
    SCOPED(buffer_free) struct buffer found = {0};

    write_host_and_guest(2 * GUEST_OFFSET);
    assert_listing("host guest", by(CLOCK_ID_REALTIME, ".."),
                   "102@2 104@4 106@6 11@3601 13@3603 "
                   "[guest does not fit the guest in host, and keeps its own clocks]");
    assert_fails(list("host guest", by(CLOCK_ID_KVMCLOCK, ".."), &found),
                 "guest has no guest's clocks");
    assert_ok(list("host guest", by(CLOCK_ID_MONOTONIC, ".."), &found));
    assert_non_null(strstr(buffer_text(&found), "different boots or machines"));
}

TEST(samples_stay_in_order_when_the_wall_clock_is_set_back)
{
    const struct mark marks[] = {anchor(10, 50, 0, 1), anchor(14, 51, 0, 1), anchor(18, 20, 0, 1)};
    struct filter later = by(CLOCK_ID_REALTIME, "1800000051500000000..");

    WRITE("steps", marks, 11, 12, 13, 15, 16, 17, 19, 20);
    assert_listing("steps", by(CLOCK_ID_REALTIME, ".."),
                   "11@51 12@52 13@53 15@52 16@53 17@54 19@21 20@22 ");
    assert_listing("steps", later, "12@52 13@53 15@52 16@53 17@54 ");
    later.clock.offset = -2 * SECOND;
    assert_listing("steps", later, "17@52 ");
}

TEST(samples_from_before_the_guest_was_there_are_counted)
{
    const struct mark marks[] = {
        anchor(10, 0, 10 * SECOND, 1),
        anchor(20, 10, 20 * SECOND, 1),
        {MARK_GUEST_SCALE, .guest_scale = {14 * SECOND, {-14 * SECOND, 1}}},
    };

    WRITE("host", marks, 11, 12, 15);
    assert_listing("host", by(CLOCK_ID_GUEST_TSC, ".."),
                   "15@1 [samples from before guest-tsc was known are left out: 2]");
}

static uint64_t wild(struct random *random)
{
    const uint64_t values[] = {0,
                               1,
                               INT64_MAX,
                               INT64_MIN,
                               UINT64_MAX,
                               random_next(random),
                               random_below(random, 30 * SECOND),
                               random_below(random, 30 * SECOND)};

    return values[random_below(random, ARRAY_SIZE(values))];
}

/* Under the sanitizers, this is what finds an overflow. */
TEST(clocks_from_a_file_may_be_anything)
{
    struct random random = {1};
    size_t answers = 0;

    for (int round = 0; round < 60; round++) {
        for (int file = 0; file < 2; file++) {
            struct mark marks[8] = {anchor(10, 0, 10 * SECOND, file),
                                    anchor(20, 10, 20 * SECOND, file)};

            for (size_t i = 2; i < ARRAY_SIZE(marks); i += 3) {
                marks[i] = (struct mark){MARK_ANCHOR,
                                         .anchor = {wild(&random), wild(&random), wild(&random),
                                                    wild(&random), wild(&random), file}};
                marks[i + 1] = (struct mark){
                    MARK_GUEST_SCALE,
                    .guest_scale = {wild(&random),
                                    {wild(&random), wild(&random) | 1, wild(&random) % 64}}};
                marks[i + 2] = (struct mark){
                    MARK_PVCLOCK, .pvclock = {wild(&random),
                                              {wild(&random), wild(&random), wild(&random) | 1,
                                               (int8_t)((int)(wild(&random) % 127) - 63)}}};
            }
            WRITE(file ? "guest" : "host", marks, 11, 12, 19);
        }
        for (int id = 0; id < CLOCK_ID_COUNT; id++) {
            SCOPED(buffer_free) struct buffer found = {0};
            struct filter filter = by(id, round % 2 ? ".." : "2027-01-15T08:00:01Z..");

            filter.clock.offset = (int64_t)wild(&random);
            answers += succeeded(list(round % 3 ? "host guest" : "host", filter, &found));
        }
    }
    assert_true(answers > 120);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_host_and_its_guest_line_up_by_every_clock),
        scratch_test(a_guests_tsc_stands_where_the_host_did_not_see_it),
        scratch_test(a_recording_of_some_other_machine_keeps_its_own_clocks),
        scratch_test(samples_stay_in_order_when_the_wall_clock_is_set_back),
        scratch_test(samples_from_before_the_guest_was_there_are_counted),
        scratch_test(clocks_from_a_file_may_be_anything),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
