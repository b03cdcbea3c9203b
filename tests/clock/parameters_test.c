#include "clock/parameters_property.h"
#include "support/check.h"
#include "support/random.h"

static struct error *parse(const char *text, struct clock_parameters *out)
{
    *out = (struct clock_parameters){0};
    return clock_parameters_parse(text_bytes(text), out);
}

TEST(untidy_text_reads_like_clean)
{
    struct clock_parameters parameters;

    assert_ok(parse("\xef\xbb\xbf\r\n{\"TIME_MULT\": 642,\r\n\r\n\"time_shift\": \" 0xA \",\r\n"
                    "\"time_zero\": \"-16739201403\"}\r\n",
                    &parameters));

    uint64_t value = 1000000000000;
    assert_ok(clock_parameters_convert(&parameters, CLOCK_ID_TSC, CLOCK_ID_PERF, &value));
    assert_int_equal(value, 610213923597);
}

TEST(an_error_names_the_key)
{
    struct clock_parameters parameters;

    assert_fails(parse("[]", &parameters), "not a JSON object");
    assert_fails(parse("{\"mult\": 1}", &parameters), "unknown key 'mult'");
    assert_fails(parse("{\"tsc_hz\": 1, \"TSC_HZ\": 2}", &parameters), "twice");
    assert_fails(parse("{\"time_zero\": 18446744056970350213}", &parameters),
                 "time_zero: a JSON number that large");
    assert_fails(parse("{\"time_shift\": \"64\"}", &parameters), "time_shift: 64 is out of range");
    assert_fails(parse("{\"pvclock_shift\": -64}", &parameters), "pvclock_shift: -64 is out");
    assert_fails(parse("{\"tsc_ratio\": 0.8}", &parameters), "not a whole number");
    assert_fails(parse("{\"tsc_offset\": null}", &parameters), "not a number");

    assert_ok(parse("{\"tsc_offset\": 1, \"tsc_ratio\": 5}", &parameters));
    assert_fails(
        clock_parameters_convert(&parameters, CLOCK_ID_TSC, CLOCK_ID_GUEST_TSC, &(uint64_t){0}),
        "tsc_ratio_frac_bits is missing");
}

TEST(changed_text_is_refused_or_reads_back)
{
    static const char intact[] =
        "{\"time_mult\":\"642\",\"time_shift\":\"10\",\"time_zero\":\"18446744056970350213\","
        "\"tsc_hz\":\"1\",\"anchor_tsc\":\"9\",\"anchor_monotonic\":\"9\",\"tsc_offset\":\"-"
        "49492\","
        "\"tsc_ratio\":\"1\",\"tsc_ratio_frac_bits\":\"48\",\"pvclock_mul\":\"3435973836\","
        "\"pvclock_shift\":\"-1\",\"pvclock_tsc_timestamp\":1,\"pvclock_system_time\":5}";
    struct random random = {1};
    size_t accepted_count = 0;

    for (int round = 0; round < 3000; round++) {
        uint8_t text[sizeof(intact) - 1];
        bool accepted;

        memcpy(text, intact, sizeof(text));
        text[random_below(&random, sizeof(text))] = "0069-x"[random_below(&random, 6)];
        random_damage(&random, text, sizeof(text), round % 2);
        assert_true(parameters_hold((struct bytes){text, sizeof(text)}, &accepted));
        accepted_count += accepted;
    }
    assert_in_range(accepted_count, 100, 2900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_text_reads_like_clean),
        cmocka_unit_test(an_error_names_the_key),
        cmocka_unit_test(changed_text_is_refused_or_reads_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
