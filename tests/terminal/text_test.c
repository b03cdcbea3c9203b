#include <locale.h>

#include "support/check.h"
#include "support/random.h"
#include "terminal/human.h"
#include "terminal/shorten.h"
#include "terminal/text.h"

static void check_short(const char *text, size_t columns, enum shortening how, const char *expected)
{
    SCOPED(buffer_free) struct buffer out = {0};

    shorten(&out, text, columns, how, "…");
    assert_string_equal(buffer_text(&out), expected);
}

TEST(escape_codes_and_bad_bytes_become_harmless)
{
    AUTO_FREE char *controls = text_safe("a\033[2J\n\x7f\xc2\x9b\xe2\x80\xa8é");
    AUTO_FREE char *invalid = text_safe("\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82");

    assert_string_equal(controls, "a?[2J????é");
    assert_string_equal(invalid, "?? ??? ???? ??");
}

TEST(widths_are_in_columns)
{
    assert_int_equal(text_width("関数"), 4);
    assert_int_equal(text_width("e\xcc\x81"), 1);
    check_short("関数の名前", 6, KEEP_START, "関数…");
    check_short("関数の名前", 6, KEEP_END, "…名前");
}

TEST(template_arguments_go_first)
{
    const char *name = "std::map<int, std::vector<long, std::allocator<long> > >::operator<<";

    check_short(name, 80, KEEP_FUNCTION, name);
    check_short(name, 60, KEEP_FUNCTION, "std::map<int, std::vector<…> >::operator<<");
    check_short(name, 30, KEEP_FUNCTION, "std::map<…>::operator<<");
    check_short(name, 16, KEEP_FUNCTION, "…::operator<<");
    check_short("JS:*outer /srv/app/lib/hot.js:9:17", 26, KEEP_FUNCTION, "JS:*outer …/hot.js:9:17");
    check_short("<alloc::vec::Vec<fn(u8) -> u8> as Drop>::drop", 36, KEEP_FUNCTION,
                "<alloc::vec::Vec<…> as Drop>::drop");
    check_short("a<b, which never closes", 13, KEEP_FUNCTION, "…never closes");
    check_short("/usr/lib/x86_64-linux-gnu/libc.so.6", 16, KEEP_END, "…/libc.so.6");
}

TEST(a_shortened_name_always_fits_and_is_safe)
{
    struct random random = {5};

    for (int i = 0; i < 20000; i++) {
        char name[] = "<a::b<関数<c>, d<operator<, e->f>> as g>::h<\t名前>::operator>>/x";
        size_t columns = random_below(&random, 70);
        SCOPED(buffer_free) struct buffer out = {0};

        random_damage(&random, (uint8_t *)name, sizeof(name) - 1, random_below(&random, 4));
        shorten(&out, name, columns, random_below(&random, 3), i % 2 ? "…" : "...");

        AUTO_FREE char *safe = text_safe(buffer_text(&out));
        assert_string_equal(safe, buffer_text(&out));
        assert_true(text_width(safe) <= columns);
    }
}

TEST(numbers_round_into_the_next_unit)
{
    assert_string_equal(human_count(999).text, "999");
    assert_string_equal(human_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(human_magnitude(999499).text, "999k");
    assert_string_equal(human_magnitude(999500).text, "1.00M");
    assert_string_equal(human_size(1536).text, "1.50 KiB");
    assert_string_equal(human_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(human_duration(9996 * NS_PER_US).text, "10.0 ms");
    assert_string_equal(human_duration(119600 * NS_PER_MS).text, "2m 00s");
    assert_string_equal(human_duration(NS_PER_SECOND * 3600 * 52).text, "2d 04h");
}

TEST(shares_do_not_round_to_nothing_or_everything)
{
    assert_string_equal(human_share(0, 0).text, "0.0%");
    assert_string_equal(human_share(1, 100000).text, "<0.1%");
    assert_string_equal(human_share(1, 8).text, "12.5%");
    assert_string_equal(human_share(99999, 100000).text, "99.9%");
    assert_string_equal(human_share(7, 7).text, "100%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escape_codes_and_bad_bytes_become_harmless),
        cmocka_unit_test(widths_are_in_columns),
        cmocka_unit_test(template_arguments_go_first),
        cmocka_unit_test(a_shortened_name_always_fits_and_is_safe),
        cmocka_unit_test(numbers_round_into_the_next_unit),
        cmocka_unit_test(shares_do_not_round_to_nothing_or_everything),
    };

    setlocale(LC_CTYPE, "C.UTF-8");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
