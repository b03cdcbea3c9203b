#include "base/parse.h"

#include <inttypes.h>
#include <time.h>

#include "support/check.h"
#include "support/random.h"

#define MINUTE (60 * NS_PER_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* In 2026 its clocks skip 02:00 to 03:00 on 29 March, and repeat that hour on 25 October. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
/* From `date -u -d DATE +%s`. */
#define MARCH_1 (1772323200 * NS_PER_SECOND)
#define MARCH_29 (MARCH_1 + 28 * DAY)
#define OCTOBER_25 (1792886400 * NS_PER_SECOND)

static int64_t duration_of(const char *text)
{
    int64_t value;

    assert_ok(parse_duration(text, &value));
    return value;
}

static uint64_t size_of(const char *text)
{
    uint64_t value;

    assert_ok(parse_size(text, &value));
    return value;
}

static int64_t time_of(const char *text, int64_t now_ns)
{
    int64_t value;

    assert_ok(parse_time(text, now_ns, &value));
    return value;
}

TEST(numbers_are_whole_and_in_range)
{
    const char *const wrong[] = {"", " ", "-1", "+1", "1.0", "1e3", "0x10", "1 2", "1k"};
    uint64_t value;

    assert_ok(parse_number(" 010\r\n", 10, 10, &value));
    assert_int_equal(value, 10);
    assert_ok(parse_number("18446744073709551615", 0, UINT64_MAX, &value));
    assert_int_equal(value, UINT64_MAX);
    assert_fails(parse_number("18446744073709551616", 0, UINT64_MAX, &value), "out of range");
    assert_fails(parse_number("340282366920938463463374607431768211457", 0, 9, &value), "range");
    assert_fails(parse_number("0", 1, 9, &value), "\"0\" is out of range");
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_fails(parse_number(wrong[i], 0, 99, &value), "not a whole number");
}

TEST(durations_are_exact)
{
    const char *const wrong[] = {"",     "s",   ".",    "-1s", "1h30", "1 2",
                                 "1..5", "1e3", "5mib", "inf", "1s,",  "1.2.3s"};
    int64_t value;

    assert_int_equal(duration_of("250ms"), 250 * NS_PER_MS);
    assert_int_equal(duration_of(" 10 "), 10 * NS_PER_SECOND);
    assert_int_equal(duration_of("1.5M"), 90 * NS_PER_SECOND);
    assert_int_equal(duration_of(".1 S"), 100 * NS_PER_MS);
    assert_int_equal(duration_of("30d"), 30 * DAY);
    assert_int_equal(duration_of("1h 30min"), 90 * MINUTE);
    assert_int_equal(duration_of("0.99999999999999999999999999999999999999999d"), DAY - 1);
    assert_int_equal(duration_of("9223372036.854775807"), INT64_MAX);
    assert_fails(parse_duration("9223372036.854775808", &value), "too long");
    assert_fails(parse_duration("106751d106751d", &value), "too long");
    assert_fails(parse_duration("99999999999999999999999999999999999999999w", &value), "too long");
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_fails(parse_duration(wrong[i], &value), "is not a duration");
}

TEST(sizes_are_powers_of_1024)
{
    const char *const wrong[] = {"", "K", "-1", "1X", "1K1", "1 K B", "1Ki B"};
    uint64_t value;

    assert_int_equal(size_of("4096"), 4096);
    assert_int_equal(size_of("200k"), 200 * KIB);
    assert_int_equal(size_of(" 64 MiB "), 64 * MIB);
    assert_int_equal(size_of("64MB"), 64 * MIB);
    assert_int_equal(size_of("1.5G"), 1536 * MIB);
    assert_int_equal(size_of("16777215T"), -(GIB * KIB));
    assert_fails(parse_size("16777216T", &value), "too large");
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_fails(parse_size(wrong[i], &value), "is not a size");
}

TEST(times_take_every_documented_form)
{
    const int64_t then = MARCH_1 + 13 * HOUR + 5 * MINUTE;
    const char *const forms[] = {
        "2026-03-01T13:05:00Z",
        "2026-03-01t14:05:00+01:00",
        "2026-03-01 07:35 -0530",
        " 2026-03-01 14:05 ",
        "2026-03-01 13:05 UTC",
        "2026-03-01_14:05:00",
        "14:05",
        "13:05z",
        "2h",
    };

    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        assert_int_equal(time_of(forms[i], then + 2 * HOUR), then);
    assert_int_equal(time_of("2026-03-01", 0), MARCH_1 - HOUR);
    assert_int_equal(time_of("2026-03-01T00:00:00.1234567899Z", 0), MARCH_1 + 123456789);
    assert_int_equal(time_of("14:05", then), then);
    assert_int_equal(time_of("14:05", then - 1), then - DAY);
    assert_int_equal(time_of("9:05", then), then - 5 * HOUR);
}

TEST(impossible_times_are_refused)
{
    const char *const impossible[] = {"2026-02-29", "2100-02-29", "2026-04-31", "2026-13-01",
                                      "2026-00-10", "2026-01-00", "24:00",      "12:60",
                                      "12:00:60",   "12:00+24:00"};
    const char *const malformed[] = {"",     "yesterday", "26-03-01", "2026-03-01T", "12:",
                                     "12:5", "12:00:00.", "12:00 pm", "12:00+1",     "-5m"};
    int64_t value;

    assert_int_equal(time_of("2000-03-01T00:00Z", 0) - time_of("2000-02-29T00:00Z", 0), DAY);
    for (size_t i = 0; i < ARRAY_SIZE(impossible); i++)
        assert_fails(parse_time(impossible[i], MARCH_1, &value), "not a possible date");
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_fails(parse_time(malformed[i], MARCH_1, &value), "is not a time");
    assert_fails(parse_time("9999-01-01", MARCH_1, &value), "out of range");
    assert_fails(parse_time("999999d", MARCH_1, &value), "out of range");
}

TEST(summer_time_skips_and_repeats_an_hour)
{
    int64_t value;

    setenv("TZ", BERLIN, 1);
    assert_fails(parse_time("2026-03-29 02:30", 0, &value), "skipped");
    assert_int_equal(time_of("02:30", MARCH_29 + 12 * HOUR), MARCH_29 - DAY + 90 * MINUTE);
    assert_int_equal(time_of("2026-10-25 02:30", 0), OCTOBER_25 + 30 * MINUTE);
    assert_int_equal(time_of("02:30", OCTOBER_25 + HOUR), OCTOBER_25 + 30 * MINUTE);
    assert_int_equal(time_of("02:30", OCTOBER_25 + 2 * HOUR), OCTOBER_25 + 90 * MINUTE);
}

TEST(what_strftime_prints_is_read_back)
{
    const char *const zones[] = {"UTC0", BERLIN, "AAA-14", "BBB+11:30",
                                 "NZST-12NZDT,M9.5.0,M4.1.0"};
    struct random random = {1};

    for (int round = 0; round < 5000; round++) {
        time_t instant = (time_t)random_below(&random, 9000000000);
        int64_t instant_ns = instant * NS_PER_SECOND;
        struct tm local;
        char text[64];

        setenv("TZ", zones[round % ARRAY_SIZE(zones)], 1);
        tzset();
        localtime_r(&instant, &local);
        strftime(text, sizeof(text), "%FT%T%z", &local);
        assert_int_equal(time_of(text, 0), instant_ns);
        strftime(text, sizeof(text), "%T", &local);
        assert_int_equal(time_of(text, instant_ns + random_below(&random, HOUR)), instant_ns);
    }
}

TEST(what_printf_prints_is_read_back)
{
    struct random random = {2};

    for (int round = 0; round < 5000; round++) {
        int64_t ns = (int64_t)(random_next(&random) >> (1 + round % 63));
        AUTO_FREE char *text =
            xasprintf("%" PRId64 "d%" PRId64 "m%" PRId64 ".%09" PRId64 "s", ns / DAY,
                      ns % DAY / MINUTE, ns % MINUTE / NS_PER_SECOND, ns % NS_PER_SECOND);

        assert_int_equal(duration_of(text), ns);
    }
}

TEST(damaged_text_is_read_or_quoted_with_a_hint)
{
    struct random random = {3};

    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = xstrdup(round % 2 ? "2026-03-01T13:05:00.5+01:00" : "1d 2.5h30ms");
        int64_t value;

        random_damage(&random, (uint8_t *)text, strlen(text), 1 + round % 3);
        AUTO(error) struct error *error = parse_time(text, (int64_t)random_next(&random), &value);
        assert_true(!error || (error->hint && strstr(error->message, text)));
    }
}

TEST(a_percentage_needs_its_sign)
{
    static const char *const wrong[] = {"", "%", "5", "-5%", "5%%", "5% 1", "nan%", "1e3%", "0,5%"};
    double share;

    assert_ok(parse_percent(" 2.5 % ", &share));
    assert_true(share == 0.025);
    assert_ok(parse_percent("150%", &share));
    assert_true(share == 1.5);
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        assert_fails(parse_percent(wrong[i], &share), "is not a percentage");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_percentage_needs_its_sign),
        cmocka_unit_test(numbers_are_whole_and_in_range),
        cmocka_unit_test(durations_are_exact),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(times_take_every_documented_form),
        cmocka_unit_test(impossible_times_are_refused),
        cmocka_unit_test(summer_time_skips_and_repeats_an_hour),
        cmocka_unit_test(what_strftime_prints_is_read_back),
        cmocka_unit_test(what_printf_prints_is_read_back),
        cmocka_unit_test(damaged_text_is_read_or_quoted_with_a_hint),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
