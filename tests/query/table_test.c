#include <inttypes.h>
#include <time.h>

#include "query/memory_source.h"
#include "query/timeline.h"
#include "support/random.h"

/* "name self/total|" for each row. Frees the table. */
static char *rows_of(struct table table)
{
    struct buffer text = {0};

    vector_for_each (row, &table.rows)
        buffer_printf(&text, "%s %" PRIu64 "/%" PRIu64 "|", row->name, row->self, row->total);
    table_free(&table);
    return buffer_text(&text);
}

static struct table tabulate(struct query *query, enum grouping by, const char *label)
{
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    struct table table;

    if (!groups_frames(by)) {
        assert_ok(table_of_tasks(query, by, label, &table));
        return table;
    }
    assert_ok(stack_weights_collect(query, NEED_NAMES, &weights));
    return table_of_frames(&weights, by);
}

TEST(recursion_counts_once)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    AUTO(query) struct query *query = query_over(&source->source, NULL);

    assert_text(rows_of(tabulate(query, BY_FUNCTION, NULL)), "");
    ADD(source, "main;a;b;a;b", 50);
    ADD(source, "main;a;a;a", 30);
    ADD(source, "main;b;libc!c", 20);
    assert_text(rows_of(tabulate(query, BY_FUNCTION, NULL)), "b 50/70|a 30/80|c 20/20|main 0/100|");
    assert_text(rows_of(tabulate(query, BY_OBJECT, NULL)), "app 80/100|libc 20/20|");
}

TEST(agrees_with_counting_each_sample)
{
    enum {
        FUNCTIONS = 12
    };
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    uint64_t self[FUNCTIONS] = {0}, total[FUNCTIONS] = {0};
    struct random random = {1};

    for (int i = 0; i < 3000; i++) {
        SCOPED(buffer_free) struct buffer stack = {0};
        uint64_t weight = 1 + random_below(&random, 1000);
        unsigned seen = 0, function = 0;

        for (size_t depth = 1 + random_below(&random, 9); depth; depth--) {
            function = random_below(&random, FUNCTIONS);
            total[function] += seen >> function & 1 ? 0 : weight;
            seen |= 1U << function;
            buffer_printf(&stack, "%c;", 'a' + function);
        }
        self[function] += weight;
        ADD(source, buffer_text(&stack), weight);
    }

    AUTO(query) struct query *query = query_over(&source->source, NULL);
    SCOPED(table_free) struct table table = tabulate(query, BY_FUNCTION, NULL);
    assert_int_equal(table.rows.count, FUNCTIONS);
    vector_for_each (row, &table.rows) {
        assert_int_equal(row->self, self[*row->name - 'a']);
        assert_int_equal(row->total, total[*row->name - 'a']);
    }
}

TEST(one_name_in_two_objects_is_one_row_that_says_so)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    AUTO(query) struct query *query = query_over(&source->source, NULL);

    ADD(source, "ld.so!strcmp", 1);
    ADD(source, "libc!strcmp", 2);

    SCOPED(table_free) struct table table = tabulate(query, BY_FUNCTION, NULL);
    require(table.rows.count == 1);
    assert_int_equal(table.rows.items[0].objects, 2);

    struct object heaviest = catalog_object(table.catalog, table.rows.items[0].frame.object);
    assert_string_equal(catalog_string(table.catalog, heaviest.path), "libc");
}

TEST(groups_by_what_the_thread_was)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("wall");
    AUTO(query) struct query *query = query_over(&source->source, NULL);

    ADD(source, "f", 1, .cgroup = "/a", .host = "h", .label = "k=v", .state = STATE_IO);
    ADD(source, "f", 2, .tid = 11, .comm = "io", .cgroup = "/a", .state = STATE_IO);
    ADD(source, "f", 4, .pid = 20, .label = "other=v", .state = STATE_RUNNING);
    assert_text(rows_of(tabulate(query, BY_PROCESS, NULL)), "app (20) 4/4|app (10) 3/3|");
    assert_text(rows_of(tabulate(query, BY_THREAD, NULL)),
                "app (20) 4/4|io (11) 2/2|app (10) 1/1|");
    assert_text(rows_of(tabulate(query, BY_CGROUP, NULL)), "[none] 4/4|/a 3/3|");
    assert_text(rows_of(tabulate(query, BY_HOST, NULL)), "[none] 6/6|h 1/1|");
    assert_text(rows_of(tabulate(query, BY_STATE, NULL)), "running 4/4|io 3/3|");
    assert_text(rows_of(tabulate(query, BY_LABEL, "k")), "[none] 6/6|v 1/1|");
}

TEST(finds_a_function_by_name_or_unique_part)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    AUTO(query) struct query *query = query_over(&source->source, NULL);
    const struct row *row;

    ADD(source, "parse;parse_header;parse_body");
    SCOPED(table_free) struct table table = tabulate(query, BY_FUNCTION, NULL);
    assert_ok(table_find_function(&table, "parse", &row));
    assert_string_equal(row->name, "parse");
    assert_ok(table_find_function(&table, "head", &row));
    assert_string_equal(row->name, "parse_header");

    AUTO(error) struct error *ambiguous = table_find_function(&table, "parse_", &row);
    AUTO(error) struct error *mistyped = table_find_function(&table, "prase_body", &row);
    require(ambiguous && mistyped);
    assert_string_equal(ambiguous->hint, "name one of 'parse_body', 'parse_header'");
    assert_string_equal(mistyped->hint, "did you mean 'parse_body'?");
}

TEST(finds_a_function_by_its_shortened_name)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    AUTO(query) struct query *query = query_over(&source->source, NULL);
    const char *const spellings[] = {"std::map<…>::find", "...::map<...>::find", "map"};
    const struct row *row;

    ADD(source, "std::map<int, long>::find;sort<std::map<int, long> >;sort<char>");
    SCOPED(table_free) struct table table = tabulate(query, BY_FUNCTION, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        assert_ok(table_find_function(&table, spellings[i], &row));
        assert_string_equal(row->name, "std::map<int, long>::find");
    }
    assert_fails(table_find_function(&table, "sort", &row), "fits the names of 2 functions");
}

static char *intervals(struct query *query, size_t most)
{
    struct table table;

    assert_ok(table_of_time(query, most, &table));
    return rows_of(table);
}

TEST(intervals_are_round_and_cover_every_sample)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    AUTO(query) struct query *query = query_over(&source->source, NULL);

    setenv("TZ", "UTC", 1);
    tzset();
    assert_text(intervals(query, 4), "");
    ADD(source, "f", 1, .at_ns = 5 * NS_PER_SECOND - 1);
    ADD(source, "f", 2, .at_ns = 5 * NS_PER_SECOND);
    assert_text(intervals(query, 4), "2026-01-01T00:00:05Z 2/2|2026-01-01T00:00:00Z 1/1|");

    /* This one lies before the start that the source claims. */
    ADD(source, "f", 4, .at_ns = -11 * NS_PER_SECOND);
    assert_text(intervals(query, 4),
                "2025-12-31T23:59:40Z 4/4|2026-01-01T00:00:00Z 3/3|2025-12-31T23:59:50Z 0/0|");
    assert_text(intervals(query, 2), "2025-12-31T23:59:30Z 4/4|2026-01-01T00:00:00Z 3/3|");
}

TEST(writes_rfc3339)
{
    assert_string_equal(rfc3339(START_NS + 50 * NS_PER_MS, 3).text, "2026-01-01T00:00:00.050Z");
    assert_string_equal(rfc3339(-1, 9).text, "1969-12-31T23:59:59.999999999Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(agrees_with_counting_each_sample),
        cmocka_unit_test(one_name_in_two_objects_is_one_row_that_says_so),
        cmocka_unit_test(groups_by_what_the_thread_was),
        cmocka_unit_test(finds_a_function_by_name_or_unique_part),
        cmocka_unit_test(finds_a_function_by_its_shortened_name),
        cmocka_unit_test(intervals_are_round_and_cover_every_sample),
        cmocka_unit_test(writes_rfc3339),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
