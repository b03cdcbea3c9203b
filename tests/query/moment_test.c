#include "query/moment.h"

#include <inttypes.h>

#include "base/memory.h"
#include "support/check.h"
#include "support/random.h"

#define NOW_NS (1800000000 * NS_PER_SECOND)

TEST(any_reading_and_any_number_of_seconds_reads_back)
{
    struct random random = {1};
    struct moment moment;

    for (int round = 0; round < 2000; round++) {
        uint64_t size = random_next(&random) >> (1 + random_below(&random, 63));
        const char *sign = round % 2 ? "-" : " ";
        AUTO_FREE char *reading = xasprintf("%s%" PRIu64, sign, size);
        AUTO_FREE char *seconds =
            xasprintf("%s%" PRIu64 ".%09" PRIu64, sign, size / NS_PER_SECOND, size % NS_PER_SECOND);

        assert_ok(moment_parse(reading, NOW_NS, &moment));
        assert_true(moment.is_reading && !moment.is_seconds);
        assert_int_equal(moment.number, round % 2 ? -size : size);
        assert_ok(moment_parse(seconds, NOW_NS, &moment));
        assert_true(moment.is_seconds && !moment.is_reading);
        assert_int_equal(moment.number, round % 2 ? -size : size);
    }
}

static int64_t date_of(const char *text)
{
    struct moment moment;

    assert_ok(moment_parse(text, NOW_NS, &moment));
    return moment_date(moment, 0);
}

TEST(by_the_wall_clock_a_number_is_seconds_ago_or_a_unix_time)
{
    assert_int_equal(date_of("90"), NOW_NS - 90 * NS_PER_SECOND);
    assert_int_equal(date_of("999999999"), NOW_NS - 999999999 * NS_PER_SECOND);
    assert_int_equal(date_of("1000000000"), 1000000000 * NS_PER_SECOND);
    assert_int_equal(date_of("1798171555"), 1798171555000000000);
    assert_int_equal(date_of("1798171555.25"), 1798171555250000000);
    assert_int_equal(date_of("1798171555123"), 1798171555123000000);
    assert_int_equal(date_of("1798171555123456"), 1798171555123456000);
    assert_int_equal(date_of("1798171555123456789"), 1798171555123456789);
    assert_int_equal(date_of("900000000000000000"), 900000000000000000);
}

static int64_t minutes_in(struct time_window window)
{
    return (window.until.date_ns - window.since.date_ns) / MINUTE_NS;
}

static void assert_lasts(const char *since, const char *until, int64_t minutes)
{
    AUTO_FREE char *both = xasprintf("%s..%s", since, until);

    for (int64_t now_ns = NOW_NS; now_ns < NOW_NS + DAY_NS; now_ns += MINUTE_NS / 2) {
        struct time_window parsed, forwards = {0}, backwards = {0};

        assert_ok(time_window_parse(both, now_ns, &parsed));
        assert_ok(time_window_set(&forwards, &forwards.since, since, now_ns));
        assert_ok(time_window_set(&forwards, &forwards.until, until, now_ns));
        assert_ok(time_window_set(&backwards, &backwards.until, until, now_ns));
        assert_ok(time_window_set(&backwards, &backwards.since, since, now_ns));
        assert_in_range(now_ns - parsed.since.date_ns, 0, DAY_NS - 1);
        assert_int_equal(minutes_in(parsed), minutes);
        assert_int_equal(minutes_in(forwards), minutes);
        assert_int_equal(minutes_in(backwards), minutes);
    }
}

TEST(a_window_of_times_of_day_is_as_long_whenever_it_is_asked_for)
{
    setenv("TZ", "UTC", 1);
    assert_lasts("03:10", "03:15", 5);
    assert_lasts("23:00", "01:00", 120);
    assert_lasts("00:00", "23:59", 1439);
    assert_lasts("09:00+05:30", "17:00+05:30", 480);
}

TEST(what_is_no_time_is_refused)
{
    struct time_window window;

    assert_fails(moment_parse("", NOW_NS, &window.since), "not a time");
    assert_fails(moment_parse("1.2.3", NOW_NS, &window.since), "not a time");
    assert_fails(moment_parse("18446744073709551616", NOW_NS, &window.since), "out of range");
    assert_fails(time_window_parse("1h..1h", NOW_NS, &window), "does not end after it starts");
    assert_fails(time_window_parse("17", NOW_NS, &window), "SINCE..UNTIL");
    assert_fails(time_window_parse("03:10..03:10", NOW_NS, &window), "does not end after");
    assert_fails(time_window_parse("2026-03-01 14:05..2026-03-01 14:00", NOW_NS, &window),
                 "does not end after");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_reading_and_any_number_of_seconds_reads_back),
        cmocka_unit_test(by_the_wall_clock_a_number_is_seconds_ago_or_a_unix_time),
        cmocka_unit_test(a_window_of_times_of_day_is_as_long_whenever_it_is_asked_for),
        cmocka_unit_test(what_is_no_time_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
