#include "base/cursor.h"

#include "base/buffer.h"
#include "support/check.h"
#include "support/random.h"

#define OVER(text) cursor_over((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

TEST(numbers_are_little_endian_and_unaligned)
{
    struct cursor in = OVER("\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f");

    assert_int_equal(cursor_u8(&in), 0x01);
    assert_int_equal(cursor_u16(&in), 0x0302);
    assert_int_equal(cursor_u32(&in), 0x07060504);
    assert_int_equal(cursor_u64(&in), 0x0f0e0d0c0b0a0908);
    assert_false(cursor_failed(&in) || in.left);
}

TEST(a_failure_lasts_and_gives_zeros)
{
    struct cursor in = OVER("abc");

    assert_int_equal(cursor_u32(&in), 0);
    assert_int_equal(cursor_u8(&in), 0);
    assert_int_equal(cursor_uleb(&in), 0);
    assert_string_equal(cursor_string(&in), "");
    assert_true(cursor_failed(&in) && cursor_take(&in, 0).failed);
}

TEST(parts_are_bounded)
{
    struct cursor in = OVER("abcd");
    struct bytes all = {in.next, in.left};
    struct cursor part = cursor_take(&in, 3);

    assert_int_equal(cursor_u32(&part), 0);
    assert_int_equal(cursor_u8(&in), 'd');
    assert_true(cursor_failed(&part) && !cursor_failed(&in));
    assert_true(cursor_take(&in, UINT64_MAX).failed && cursor_failed(&in));
    assert_true(!cursor_at(all, 4).failed && cursor_at(all, 5).failed);
}

TEST(a_string_needs_its_nul)
{
    struct cursor in = OVER("ab\0\0cd");

    assert_string_equal(cursor_string(&in), "ab");
    assert_string_equal(cursor_string(&in), "");
    assert_false(cursor_failed(&in));
    assert_string_equal(cursor_string(&in), "");
    assert_true(cursor_failed(&in));
}

TEST(leb128_has_known_values)
{
    struct cursor in = OVER("\x7f\x80\x01\xb9\x64"
                            "\x7e\xff\x00\x81\x7f\x80\x7f"
                            "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");

    assert_int_equal(cursor_uleb(&in), 127);
    assert_int_equal(cursor_uleb(&in), 128);
    assert_int_equal(cursor_uleb(&in), 12857);
    assert_int_equal(cursor_sleb(&in), -2);
    assert_int_equal(cursor_sleb(&in), 127);
    assert_int_equal(cursor_sleb(&in), -127);
    assert_int_equal(cursor_sleb(&in), -128);
    assert_int_equal(cursor_sleb(&in), INT64_MIN);
    assert_false(cursor_failed(&in) || in.left);
}

TEST(unending_varints_fail)
{
    struct cursor cut = OVER("\xff\xff");
    struct cursor overlong = OVER("\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00");

    assert_int_equal(cursor_sleb(&cut), 0);
    assert_int_equal(cursor_uleb(&overlong), 0);
    assert_true(cursor_failed(&cut) && cursor_failed(&overlong));
}

TEST(varints_come_back_as_written)
{
    struct random random = {1};

    for (int round = 0; round < 5000; round++) {
        SCOPED(buffer_free) struct buffer buffer = {0};
        uint64_t value = (round < 64 ? UINT64_MAX : random_next(&random)) >> round % 64;

        buffer_append_uleb(&buffer, value);
        buffer_append_zigzag(&buffer, (int64_t)value);
        buffer_append_zigzag(&buffer, (int64_t)~value);

        struct cursor in = cursor_over(buffer_bytes(&buffer));
        assert_int_equal(cursor_uleb(&in), value);
        assert_int_equal(cursor_zigzag(&in), value);
        assert_int_equal(cursor_zigzag(&in), ~value);
        assert_false(cursor_failed(&in) || in.left);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian_and_unaligned),
        cmocka_unit_test(a_failure_lasts_and_gives_zeros),
        cmocka_unit_test(parts_are_bounded),
        cmocka_unit_test(a_string_needs_its_nul),
        cmocka_unit_test(leb128_has_known_values),
        cmocka_unit_test(unending_varints_fail),
        cmocka_unit_test(varints_come_back_as_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
