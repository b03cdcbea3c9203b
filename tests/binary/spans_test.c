#include "binary/spans.h"
#include "support/check.h"
#include "support/random.h"

#define BASE 0x7000000000
#define COUNT 200

static void check_against_a_plain_search(struct random *random, uint64_t scale)
{
    SCOPED(spans_free) struct spans spans = {BASE};
    uint64_t starts[COUNT], ends[COUNT];

    for (size_t i = 0; i < COUNT; i++) {
        starts[i] = BASE + random_below(random, 1000) * scale;
        ends[i] = starts[i] + random_below(random, i % 20 ? 5 : 100) * scale;
        spans_add(&spans, starts[i], ends[i] - starts[i], i, 0);
    }
    spans_sort(&spans);
    spans_link(&spans);

    for (uint64_t address = BASE - scale; address < BASE + 1100 * scale; address += scale) {
        const struct span *span = spans_find(&spans, address);
        int expected = -1;

        for (int i = 0; i < COUNT; i++) {
            if (starts[i] <= address && address < ends[i] &&
                (expected < 0 || starts[i] >= starts[expected]))
                expected = i;
        }
        assert_int_equal(span ? (int)span->value : -1, expected);
    }
}

TEST(the_latest_start_that_covers_an_address_wins)
{
    struct random random = {1};

    for (int round = 0; round < 40; round++)
        check_against_a_plain_search(&random, round % 2 ? 1 : 3000001);
}

TEST(ranges_out_of_reach_do_not_wrap_around)
{
    SCOPED(spans_free) struct spans spans = {BASE};

    spans_add(&spans, BASE - 1, 16, 0, 0);
    spans_add(&spans, BASE + 4 * GIB, 16, 0, 0);
    spans_add(&spans, BASE + 1, UINT32_MAX, 0, 0);
    assert_int_equal(spans.list.count, 0);

    spans_add(&spans, BASE, 16, 0, 0);
    assert_non_null(spans_find(&spans, BASE + 1));
    assert_null(spans_find(&spans, BASE + 4 * GIB + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_start_that_covers_an_address_wins),
        cmocka_unit_test(ranges_out_of_reach_do_not_wrap_around),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
