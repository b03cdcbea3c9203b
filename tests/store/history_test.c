/* Writing a store and reading it back: periods, runs, clocks, and what else is in the folder. */
#include <fcntl.h>
#include <grp.h>

#include "feed.h"
#include "support/scratch.h"

#define QUIET ((struct feed){.tick_ns = MINUTE_NS, .samples_per_tick = 40, .stacks = 50})

TEST(a_store_is_read_while_it_is_written)
{
    SCOPED(feed_close) struct feed feed = QUIET;

    feed_open(&feed);
    feed_ticks(&feed, 150, 0);
    assert_int_equal(count_files(".samples."), 2);

    struct answer all = ask(SELECT_EVERYTHING);
    assert_amount(all.amount, feed_amount(&feed, 0, 150));
    assert_int_equal(all.start_ns, feed_time(&feed, 0));
    assert_int_equal(all.end_ns, feed_time(&feed, 150));
    assert_int_equal(coverage_gap_ns(&all.coverage), 0);
    assert_amount(ask_between(feed_time(&feed, 55), feed_time(&feed, 130)).amount,
                  feed_amount(&feed, 55, 130));
}

TEST(there_is_one_writer)
{
    SCOPED(feed_close) struct feed feed = QUIET;
    struct history_options options = {STORE, DAY_NS, GIB};
    AUTO(history) struct history *second = NULL;
    AUTO_FREE char *message = xasprintf("being written by process %d", getpid());

    feed_open(&feed);
    assert_fails(history_open(&options, &second), message);
    feed_close(&feed);
    assert_ok(history_open(&options, &second));
}

TEST(runs_differ_in_clock_and_events_and_have_a_gap_between)
{
    SCOPED(feed_close) struct feed feed = QUIET;

    feed_open(&feed);
    feed_ticks(&feed, 10, 0);
    feed_close(&feed);
    feed.tick = 25;
    feed.boot_ns = 24 * MINUTE_NS;
    feed.swap_events = true;
    feed_open(&feed);
    feed_ticks(&feed, 50, 0);

    struct amount before = feed_amount(&feed, 0, 10), after = feed_amount(&feed, 25, 75);
    for (int aged = 0; aged < 2; aged++, feed_tend_fully(&feed)) {
        struct answer all = ask_between(INT64_MIN, INT64_MAX);

        assert_int_equal(all.amount.digest, before.digest + after.digest);
        assert_int_equal(all.coverage.gap_ns[GAP_NOT_RUNNING], 15 * MINUTE_NS);
        assert_int_equal(all.coverage.longest_gap.start_ns, feed_time(&feed, 10));
    }

    struct answer wider = ask_between(feed_time(&feed, -3), feed_time(&feed, 79));
    assert_int_equal(wider.coverage.gap_ns[GAP_NOT_RUNNING], (3 + 15 + 4) * MINUTE_NS);
    struct answer outside = ask_between(feed_time(&feed, -9), feed_time(&feed, -2));
    assert_int_equal(outside.amount.samples, 0);
    assert_int_equal(outside.coverage.gap_ns[GAP_NOT_RUNNING], 7 * MINUTE_NS);
}

TEST(the_size_holds_without_tending)
{
    SCOPED(feed_close)
    struct feed feed = {NS_PER_SECOND, .samples_per_tick = 20000, .stacks = 20000,
                        .max_bytes = MIB};

    feed_open(&feed);
    for (int i = 0; i < 20; i++) {
        feed_ticks(&feed, 1, 0);
        assert_in_range(store_bytes(), 1, MIB);
    }
    assert_int_equal(feed.notices, 0);
    assert_true(ask(SELECT_EVERYTHING).start_ns > feed_time(&feed, 0));
    assert_amount(ask_between(feed_time(&feed, 18), INT64_MAX).amount, feed_amount(&feed, 18, 20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_store_is_read_while_it_is_written),
        scratch_test(there_is_one_writer),
        scratch_test(runs_differ_in_clock_and_events_and_have_a_gap_between),
        scratch_test(the_size_holds_without_tending),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
