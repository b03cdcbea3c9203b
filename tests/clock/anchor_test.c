#include "clock/anchor.h"

#include "support/check.h"
#include "support/random.h"

TEST(a_step_applies_from_its_anchor_on)
{
    const struct clock_anchor anchors[] = {{100, 5100}, {200, 1200}};

    assert_int_equal(clock_to_realtime(NULL, 0, 77), 77);
    assert_int_equal(clock_to_realtime(anchors, 2, 50), 5050);
    assert_int_equal(clock_to_realtime(anchors, 2, 199), 5199);
    assert_int_equal(clock_to_realtime(anchors, 2, 200), 1200);
}

TEST(conversion_agrees_with_a_linear_search)
{
    struct random random = {1};
    struct clock_anchor anchors[40];
    int64_t end_ns = 0;

    for (size_t count = 1; count <= ARRAY_SIZE(anchors); count++) {
        end_ns += (int64_t)random_below(&random, 4);
        anchors[count - 1] = (struct clock_anchor){end_ns, (int64_t)random_below(&random, GIB)};
        for (int64_t time_ns = -2; time_ns < end_ns + 2; time_ns++) {
            const struct clock_anchor *anchor = anchors;

            while (anchor + 1 < anchors + count && anchor[1].monotonic_ns <= time_ns)
                anchor++;
            assert_int_equal(clock_to_realtime(anchors, count, time_ns),
                             time_ns - anchor->monotonic_ns + anchor->realtime_ns);
        }
    }
}

TEST(extreme_anchors_wrap)
{
    assert_int_equal(clock_to_realtime(&(struct clock_anchor){INT64_MIN, 5}, 1, INT64_MAX), 4);
}

TEST(an_anchor_lies_between_readings_taken_round_it)
{
    int64_t monotonic_ns = monotonic_now_ns(), realtime_ns = realtime_now_ns();
    struct clock_anchor anchor = clock_anchor_now();

    assert_in_range(anchor.monotonic_ns, monotonic_ns, monotonic_now_ns());
    assert_in_range(anchor.realtime_ns, realtime_ns, realtime_now_ns());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_applies_from_its_anchor_on),
        cmocka_unit_test(conversion_agrees_with_a_linear_search),
        cmocka_unit_test(extreme_anchors_wrap),
        cmocka_unit_test(an_anchor_lies_between_readings_taken_round_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
