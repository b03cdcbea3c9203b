/* Vectors, and the buffers that grow the same way. */
#include "base/vector.h"

#include "base/buffer.h"
#include "support/check.h"

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

TEST(items_survive_growth_and_sort)
{
    AUTO_VECTOR(int) numbers = {0};
    int expected = 0;

    vector_sort(&numbers, compare_ints);
    for (int i = 0; i < 1000; i++)
        vector_push(&numbers, i * 7 % 1000);
    vector_sort(&numbers, compare_ints);
    vector_for_each (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
}

TEST(extending_adds_zeros_and_never_shrinks)
{
    AUTO_VECTOR(int) numbers = {0};

    vector_push(&numbers, 5);
    vector_push(&numbers, 6);
    numbers.count = 1;
    vector_extend_to(&numbers, 100);
    vector_extend_to(&numbers, 3);
    assert_int_equal(numbers.count, 100);
    assert_memory_equal(numbers.items, (int[100]){5}, sizeof(int[100]));
}

TEST(printing_appends_text_of_any_length)
{
    for (int width = 1; width < 300; width++) {
        SCOPED(buffer_free) struct buffer buffer = {0};
        AUTO_FREE char *expected = xasprintf("<%*d>", width, 7);

        assert_string_equal(buffer_text(&buffer), "");
        buffer_append_text(&buffer, "<");
        buffer_printf(&buffer, "%*d", width, 7);
        buffer_append(&buffer, ">ignored", 1);
        assert_string_equal(buffer_text(&buffer), expected);
        assert_int_equal(buffer.size, width + 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_survive_growth_and_sort),
        cmocka_unit_test(extending_adds_zeros_and_never_shrinks),
        cmocka_unit_test(printing_appends_text_of_any_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
