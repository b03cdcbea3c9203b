#include "base/intern.h"

#include "support/check.h"

TEST(records_are_numbered_in_order_of_arrival)
{
    for (size_t words = 1; words <= 7; words++) {
        SCOPED(record_table_free) struct record_table table = {0};

        for (uint32_t i = 0; i < 10000; i++) {
            uint32_t record[7] = {0}, id = i % 5000;

            record[words - 1] = id * 0x10001;
            assert_int_equal(record_table_intern(&table, record, words * 4), id);
            assert_memory_equal((uint32_t *)table.records + id * words, record, words * 4);
        }
        assert_int_equal(table.count, 5000);
    }
}

TEST(strings_are_numbered_and_never_move)
{
    SCOPED(string_table_free) struct string_table table = {0};

    assert_int_equal(string_table_intern(&table, "0", 1), 0);
    const char *first = table.strings.items[0];
    for (uint32_t i = 0; i < 40000; i++) {
        AUTO_FREE char *text = xasprintf("%u", i % 20000);

        assert_int_equal(string_table_intern(&table, text, strlen(text)), i % 20000);
        assert_string_equal(table.strings.items[i % 20000], text);
    }
    assert_ptr_equal(table.strings.items[0], first);
}

TEST(a_string_ends_at_its_length_or_its_nul)
{
    SCOPED(string_table_free) struct string_table table = {0};
    const char unterminated[] = {'a', 'b'};

    assert_int_equal(string_table_intern(&table, "abc", 3), 0);
    assert_int_equal(string_table_intern(&table, "abc", 2), 1);
    assert_int_equal(string_table_intern(&table, "ab\0c", 4), 1);
    assert_int_equal(string_table_intern(&table, unterminated, 2), 1);
    assert_int_equal(string_table_intern(&table, "abc", 0), 2);
    assert_int_equal(table.bytes, sizeof("abc") + sizeof("ab") + sizeof(""));
}

TEST(strings_of_about_a_block_are_kept_whole)
{
    SCOPED(string_table_free) struct string_table table = {0};
    AUTO_FREE char *text = memset(xmalloc(17 * KIB), 'x', 17 * KIB);

    for (size_t length = 16 * KIB - 3; length < 16 * KIB + 3; length++)
        string_table_intern(&table, text, length);
    for (size_t id = 0; id < 6; id++)
        assert_int_equal(strlen(table.strings.items[id]), 16 * KIB - 3 + id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_numbered_in_order_of_arrival),
        cmocka_unit_test(strings_are_numbered_and_never_move),
        cmocka_unit_test(a_string_ends_at_its_length_or_its_nul),
        cmocka_unit_test(strings_of_about_a_block_are_kept_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
