/* Samples become totals, and nothing but their times is lost. */
#include <errno.h>

#include "feed.h"
#include "store/sample_codec.h"
#include "store/tally.h"
#include "store/totals_writer.h"
#include "support/profiles.h"
#include "support/scratch.h"
#include "support/sinks.h"

/* Six ticks to an hour. */
#define SLOW ((struct feed){.tick_ns = 10 * MINUTE_NS, .samples_per_tick = 100, .stacks = 60})
#define HOUR 6L
#define DAY (24 * HOUR)

static void assert_rounded(const struct feed *feed, int64_t since_ns, int64_t until_ns,
                           int64_t first_tick, int64_t end_tick)
{
    struct answer answer = ask_between(since_ns, until_ns);

    assert_true(answer.coverage.rounded);
    assert_int_equal(answer.since_ns, feed_time(feed, first_tick));
    assert_int_equal(answer.until_ns, feed_time(feed, end_tick));
    assert_amount(answer.amount, feed_amount(feed, first_tick, end_tick));
    assert_int_equal(coverage_gap_ns(&answer.coverage), 0);
}

TEST(every_tier_gives_the_same_weights)
{
    SCOPED(feed_close) struct feed feed = SLOW;
    struct selection stackless = SELECT_EVERYTHING;

    feed_open(&feed);
    feed_ticks(&feed, 2 * DAY + 1, TENDED);
    feed_close(&feed);
    assert_int_equal(count_files(".minutes."), 48);
    assert_int_equal(count_files(".hours."), 2);

    int64_t end_ns = feed_time(&feed, 2 * DAY);
    struct amount all = feed_amount(&feed, 0, 2 * DAY);
    struct answer fine = ask((struct selection){INT64_MIN, end_ns, UINT32_MAX});
    assert_amount(fine.amount, all);
    assert_int_equal(fine.rows, all.samples);
    assert_int_equal(fine.coverage.interval_ns, 0);
    /* A day has at most a total for each stack, task, event and state. */
    assert_in_range(ask_between(INT64_MIN, end_ns).rows, 1, 2 * feed.stacks * 4 * 2 * 2);

    remove_all(".samples.");
    assert_amount(ask(SELECT_EVERYTHING).amount, all);
    assert_int_equal(ask(SELECT_EVERYTHING).coverage.interval_ns, MINUTE_NS);
    assert_false(ask_between(feed_time(&feed, 7), feed_time(&feed, 9)).coverage.rounded);
    assert_rounded(&feed, feed_time(&feed, 7) + 1, feed_time(&feed, 9) - 1, 7, 9);

    remove_all(".minutes.");
    assert_amount(ask(SELECT_EVERYTHING).amount, all);
    assert_amount(ask_between(INT64_MIN, INT64_MAX).amount, all);
    assert_rounded(&feed, feed_time(&feed, 8), feed_time(&feed, 8) + 5 * MINUTE_NS, HOUR, 2 * HOUR);
    assert_rounded(&feed, feed_time(&feed, DAY - 1), feed_time(&feed, DAY + 1), DAY - HOUR,
                   DAY + HOUR);

    stackless.stackless = true;
    struct answer by_task = ask(stackless);
    assert_int_equal(by_task.amount.weight, all.weight);
    assert_int_equal(by_task.amount.truncated, all.truncated);
}

TEST(gaps_losses_and_rates_outlive_the_samples)
{
    SCOPED(feed_close) struct feed feed = SLOW;
    static const uint64_t rates[] = {97000, 12500, 50000};

    feed_open(&feed);
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        feed_mark(&feed, (struct mark){MARK_RATE, .rate = {feed_now(&feed), rates[i]}});
        feed_ticks(&feed, 1, UNTENDED);
    }
    feed_mark(&feed, (struct mark){MARK_LOSS, .loss = {feed_now(&feed), 7}});
    feed_mark(&feed, (struct mark){MARK_GAP, .gap = {MINUTE_NS, 3 * MINUTE_NS, GAP_OVER_BUDGET}});
    feed_ticks(&feed, DAY, TENDED);
    feed_close(&feed);
    remove_all(".samples.");
    remove_all(".minutes.");

    struct answer first = ask_between(feed_time(&feed, 0), feed_time(&feed, HOUR));
    assert_int_equal(first.lost, 7);
    assert_int_equal(first.coverage.gap_ns[GAP_OVER_BUDGET], 2 * MINUTE_NS);
    assert_int_equal(first.coverage.min_millihertz, 12500);
    assert_int_equal(first.coverage.max_millihertz, 97000);

    struct answer later = ask_between(feed_time(&feed, HOUR), feed_time(&feed, DAY));
    assert_int_equal(later.lost + coverage_gap_ns(&later.coverage), 0);
    assert_int_equal(later.coverage.min_millihertz, 50000);
    assert_int_equal(later.coverage.max_millihertz, 50000);
}

static bool first_hour_has_function(const char *name)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(source) struct source *source = NULL;
    struct selection selection = {MIDNIGHT_NS, MIDNIGHT_NS + HOUR_NS, UINT32_MAX};

    assert_ok(history_source_open(STORE, &source));
    assert_ok(source_scan(source, &selection, catalog, DISCARDING_SINK));

    size_t count = catalog->strings.strings.count;
    return catalog_add_string(catalog, name) < count;
}

TEST(a_late_name_reaches_back_into_earlier_files)
{
    SCOPED(feed_close) struct feed feed = SLOW;

    feed_open(&feed);
    feed_ticks(&feed, 1, UNTENDED);

    struct catalog *catalog = feed.catalog;
    struct object jit = {.path = catalog_add_string(catalog, "[jit 7]"), .kind = OBJECT_JIT};
    struct frame frame = {0x40, catalog_add_object(catalog, jit), .flags = FRAME_UNNAMED};
    struct sample sample = {feed_now(&feed), 1, 1,
                            catalog_add_stack(catalog, 0, catalog_add_frame(catalog, frame))};
    assert_ok(sink_add(history_sink(feed.history), &sample, 1));
    feed_ticks(&feed, DAY + HOUR, TENDED);
    assert_false(first_hour_has_function("Main.run"));

    feed_mark(&feed, (struct mark){MARK_LATE_NAME, .late_name = {"[jit 7]", 0x40, "Main.run"}});
    feed_ticks(&feed, DAY, TENDED);
    assert_true(first_hour_has_function("Main.run"));
    remove_all(".samples.");
    remove_all(".minutes.");
    assert_true(first_hour_has_function("Main.run"));
}

TEST(a_small_store_ages_rather_than_forgets)
{
    SCOPED(feed_close)
    struct feed feed = {NS_PER_SECOND, .samples_per_tick = 20000, .stacks = 500, .max_bytes = MIB};

    feed_open(&feed);
    for (int i = 0; i < 16; i++) {
        feed_ticks(&feed, 1, UNTENDED);
        do
            assert_in_range(store_bytes(), 1, MIB);
        while (history_tend(feed.history, 0));
    }

    struct answer all = ask_between(INT64_MIN, INT64_MAX);
    assert_amount(all.amount, feed_amount(&feed, 0, 16));
    assert_true(all.coverage.interval_ns >= MINUTE_NS);
    assert_int_equal(feed.notices, 0);
}

TEST(more_stacks_than_fit_in_memory_stay_exact)
{
    SCOPED(feed_close)
    struct feed feed = {20 * MINUTE_NS, .samples_per_tick = 40000, .stacks = 100000000};

    feed_open(&feed);
    feed_ticks(&feed, 3, UNTENDED);
    feed_tend_fully(&feed);
    feed_close(&feed);
    remove_all(".samples.");

    struct amount all = feed_amount(&feed, 0, 3);
    assert_amount(ask_between(INT64_MIN, INT64_MAX).amount, all);
    assert_amount(ask(SELECT_EVERYTHING).amount, all);
}

TEST(what_is_older_than_keep_goes)
{
    SCOPED(feed_close) struct feed feed = SLOW;

    feed.keep_ns = 8 * HOUR_NS;
    feed_open(&feed);
    feed_ticks(&feed, DAY, TENDED);

    struct answer all = ask_between(INT64_MIN, INT64_MAX);
    assert_in_range(all.end_ns - all.start_ns, 8 * HOUR_NS, 9 * HOUR_NS);
    assert_amount(all.amount, feed_amount(&feed, (all.start_ns - MIDNIGHT_NS) / feed.tick_ns, DAY));
}

TEST(steps_of_the_wall_clock_lose_nothing)
{
    SCOPED(feed_close) struct feed feed = SLOW;

    feed_open(&feed);
    feed_ticks(&feed, 3 * HOUR + 2, TENDED);
    feed.wrong_ns = 400 * DAY_NS;
    feed_ticks(&feed, 2, TENDED);
    feed.wrong_ns = -2 * HOUR_NS;
    feed_ticks(&feed, DAY + HOUR, TENDED);

    struct amount all = feed_amount(&feed, 0, feed.tick);
    assert_amount(ask(SELECT_EVERYTHING).amount, all);
    assert_amount(ask_between(INT64_MIN, INT64_MAX).amount, all);
    assert_amount(ask_between(MIDNIGHT_NS + 300 * DAY_NS, INT64_MAX).amount,
                  feed_amount(&feed, 3 * HOUR + 2, 3 * HOUR + 4));
}

static uint64_t digest_of(const struct sample *sample)
{
    uint64_t key = hash_word(hash_word(sample->stack, (uint64_t)sample->task << 32),
                             sample->event << 8 | sample->state);

    return key * sample->weight + hash_word(0, key) * sample->count;
}

TEST(sums_of_any_size_survive_a_tally_and_a_chunk)
{
    static struct sample totals[MAX_CHUNK_SAMPLES], decoded[MAX_CHUNK_SAMPLES];
    SCOPED(tally_free) struct tally tally = {0};
    SCOPED(tally_free) struct tally part = {0};
    SCOPED(chunk_body_free) struct chunk_body body = {0};
    struct sample_limits limits = {UINT32_MAX, MAX_TALLY_TASKS, MAX_EVENTS};
    struct random random = {1};
    struct chunk_header header;
    uint64_t digest = 0;

    for (int i = 1; i <= 60000; i++) {
        struct sample sample = {.weight = random_number(&random)};

        sample.count = random_number(&random) >> 32 ?: 1;
        sample.stack = random_below(&random, 9) * (UINT32_MAX / 9);
        sample.task = random_below(&random, 3) * (MAX_TALLY_TASKS / 3);
        sample.event = random_below(&random, MAX_EVENTS);
        sample.state = random_below(&random, STATE_COUNT);
        digest += digest_of(&sample);
        tally_add(&part, &sample);
        if (i % 20000 == 0)
            tally_move(&tally, &part);
    }

    struct tally_reader reader = tally_start_reading(&tally);
    for (size_t count; (count = tally_read(&reader, 5, totals, MAX_CHUNK_SAMPLES));) {
        body.bytes.size = body.breaks.count = 0;
        totals_encode(totals, count, &header, &body);
        assert_ok(totals_decode(buffer_bytes(&body.bytes), &header, limits, decoded, &count));
        for (size_t i = 0; i < count; i++)
            digest -= digest_of(&decoded[i]);
    }
    assert_int_equal(digest, 0);
}

typeof(totals_writer_mark) write_mark __asm__("__real_totals_writer_mark");
typeof(totals_writer_mark) write_mark_or_fail __asm__("__wrap_totals_writer_mark");

static struct error *next_write_failure;

struct error *write_mark_or_fail(struct totals_writer *writer, const struct mark *mark)
{
    return mark->kind == MARK_LOSS && next_write_failure ? TAKE(next_write_failure)
                                                         : write_mark(writer, mark);
}

TEST(a_failure_to_write_is_not_blamed_on_the_file_being_read)
{
    SCOPED(feed_close) struct feed feed = SLOW;
    static const int codes[] = {EIO, 0};

    feed_open(&feed);
    for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
        next_write_failure = error_with_code(error_new("cannot write"), codes[i]);
        feed_mark(&feed, (struct mark){MARK_LOSS, .loss = {feed_now(&feed), 7}});
        feed_ticks(&feed, 2 * HOUR, TENDED);
        assert_null(next_write_failure);
    }
    feed_ticks(&feed, 1, TENDED);
    feed_close(&feed);
    remove_all(".samples.");

    struct answer all = ask(SELECT_EVERYTHING);
    assert_amount(all.amount, feed_amount(&feed, 0, 4 * HOUR));
    assert_int_equal(all.lost, 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_tier_gives_the_same_weights),
        scratch_test(gaps_losses_and_rates_outlive_the_samples),
        scratch_test(a_late_name_reaches_back_into_earlier_files),
        scratch_test(a_small_store_ages_rather_than_forgets),
        scratch_test(more_stacks_than_fit_in_memory_stay_exact),
        scratch_test(what_is_older_than_keep_goes),
        scratch_test(steps_of_the_wall_clock_lose_nothing),
        cmocka_unit_test(sums_of_any_size_survive_a_tally_and_a_chunk),
        scratch_test(a_failure_to_write_is_not_blamed_on_the_file_being_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
