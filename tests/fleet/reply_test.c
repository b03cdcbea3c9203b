#include "fleet/clickhouse.h"
#include "support/check.h"
#include "support/random.h"

#define ROWS 400

/* As ClickHouse 18 and a current one put it after the rows. */
static const char *const failures[] = {
    "Code: 241, e.displayText() = DB::Exception: Memory limit, e.what() = DB::Exception\n",
    "\r\n__exception__\r\nabcdefghijklmnop\r\nCode: 241. DB::Exception: Memory limit",
};

struct tally {
    uint64_t rows, sum;
};

static struct error *take(void *context, struct cursor *row)
{
    struct tally *tally = context;

    tally->rows++;
    tally->sum += cursor_u32(row);
    tally->sum += row_string(row).size;
    for (uint64_t left = cursor_uleb(row); left; left--)
        tally->sum += cursor_u64(row);
    assert_false(cursor_failed(row) || row->left);
    return NULL;
}

static struct tally make_rows(struct random *random, const char *name, struct buffer *out)
{
    struct tally tally = {ROWS};

    for (uint32_t i = 0; i < ROWS; i++) {
        uint64_t count = random_below(random, 12);

        ROW_PUT(out, uint8_t, 1);
        ROW_PUT(out, uint32_t, i);
        row_put_text(out, name);
        buffer_append_uleb(out, count);
        tally.sum += i + strlen(name) + count * (count + 1) / 2;
        for (; count; count--)
            ROW_PUT(out, uint64_t, count);
    }
    return tally;
}

static void feed_in_pieces(struct reply_reader *reader, struct random *random, struct bytes reply)
{
    for (struct cursor in = cursor_over(reply); in.left;) {
        size_t size = 1 + random_below(random, 300);

        assert_ok(reply_feed(reader, cursor_bytes(&in, MIN(size, in.left))));
    }
}

TEST(rows_are_rows_in_any_pieces_even_if_they_quote_an_error)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct random random = {seed};
        SCOPED(buffer_free) struct buffer reply = {0};
        struct tally expected = make_rows(&random, failures[seed % 2], &reply), found = {0};
        SCOPED(reply_reader_free) struct reply_reader reader = {{"4s[8", take, &found}};

        feed_in_pieces(&reader, &random, buffer_bytes(&reply));
        assert_true(reply_is_whole(&reader));
        assert_memory_equal(&found, &expected, sizeof(found));
    }
}

TEST(an_error_is_found_wherever_it_cuts_in)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct random random = {seed};
        SCOPED(buffer_free) struct buffer reply = {0};
        SCOPED(reply_reader_free)
        struct reply_reader reader = {{"4s[8", take, &(struct tally){0}}};
        struct server_exception exception;

        make_rows(&random, "main", &reply);
        reply.size = seed < 2 ? 0 : random_below(&random, reply.size);
        buffer_append_text(&reply, failures[seed % 2]);
        feed_in_pieces(&reader, &random, buffer_bytes(&reply));
        assert_false(reply_is_whole(&reader));
        require(reply_find_exception(&reader, &exception));
        assert_int_equal(exception.code, 241);
        assert_int_equal(exception.text.size, strlen("Memory limit"));
        assert_memory_equal(exception.text.data, "Memory limit", exception.text.size);
    }
}

TEST(a_damaged_reply_gives_only_whole_rows)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct random random = {seed};
        SCOPED(buffer_free) struct buffer reply = {0};
        SCOPED(reply_reader_free)
        struct reply_reader reader = {{"4s[8", take, &(struct tally){0}}};

        make_rows(&random, "main", &reply);
        random_damage(&random, reply.data, reply.size, 1 + seed % 8);
        feed_in_pieces(&reader, &random, buffer_bytes(&reply));
    }
}

TEST(an_endless_page_is_given_up_on)
{
    SCOPED(reply_reader_free) struct reply_reader reader = {{"4s[8", take, &(struct tally){0}}};
    static const char page[] = "<html>It works!</html>";
    size_t size = 0;

    for (; !reply_is_hopeless(&reader) && size < MIB; size += strlen(page))
        assert_ok(reply_feed(&reader, text_bytes(page)));
    assert_true(size < MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_rows_in_any_pieces_even_if_they_quote_an_error),
        cmocka_unit_test(an_error_is_found_wherever_it_cuts_in),
        cmocka_unit_test(a_damaged_reply_gives_only_whole_rows),
        cmocka_unit_test(an_endless_page_is_given_up_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
