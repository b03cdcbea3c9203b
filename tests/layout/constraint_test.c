#include "layout/constraint.h"
#include "support/check.h"
#include "support/random.h"

TEST(reads_each_of_the_four_forms)
{
    static const struct {
        const char *text, *structure, *first, *last;
        enum constraint_kind kind;
        uint32_t number, later;
    } cases[] = {
        {"conn::group(fd)=1", "conn", "fd", "fd", CONSTRAINT_GROUP, 1},
        {"conn::group(read-write)=2", "conn", "read", "write", CONSTRAINT_GROUP, 2},
        {"conn::group(1)<group(2)", "conn", NULL, NULL, CONSTRAINT_BEFORE, 1, 2},
        {"conn::fixed(header)=0", "conn", "header", "header", CONSTRAINT_FIXED, 0},
        {" net::pool<a::b> :: Fixed ( größe ) = 7\r\n", "net::pool<a::b>", "größe", "größe",
         CONSTRAINT_FIXED, 7},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(constraint_free) struct constraint read = {0};

        assert_ok(constraint_parse(cases[i].text, &read));
        assert_int_equal(read.kind, cases[i].kind);
        assert_string_equal(read.structure, cases[i].structure);
        assert_string_equal(read.first ?: "none", cases[i].first ?: "none");
        assert_string_equal(read.last ?: "none", cases[i].last ?: "none");
        assert_int_equal(read.number, cases[i].number);
        assert_int_equal(read.later, cases[i].later);
    }
}

TEST(says_what_it_expected)
{
    static const char *const cases[][2] = {
        {"", "a struct's name"},
        {"::group(a)=1", "a struct's name"},
        {"group(a)=1", "a struct's name"},
        {"s::near(a)=1", "'group' or 'fixed'"},
        {"s::group()=1", "a field's name"},
        {"s::group(a-)=1", "after '-'"},
        {"s::fixed(a-b)=1", "')='"},
        {"s::fixed(a)=-1", "a number"},
        {"s::fixed(a)=99999999999", "a number"},
        {"s::group(1)>group(2)", "'<group('"},
        {"s::group(1)<group(b)", "second group"},
        {"s::group(a)=1;", "nothing more"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(constraint_free) struct constraint read = {0};

        assert_fails(constraint_parse(cases[i][0], &read), cases[i][1]);
    }
}

TEST(reads_back_what_was_written_and_survives_damage)
{
    struct random random = {4};

    for (int round = 0; round < 5000; round++) {
        unsigned first = random_below(&random, 1000), number = random_below(&random, INT32_MAX);
        const char *gap = &"\t  "[random_below(&random, 4)];
        AUTO_FREE char *name = xasprintf("f%u", first);
        AUTO_FREE char *text = xasprintf("%sa::b%s::%sgroup%s(%s%s%s-z)=%s%u%s", gap, gap, gap, gap,
                                         gap, name, gap, gap, number, gap);
        SCOPED(constraint_free) struct constraint read = {0};
        SCOPED(constraint_free) struct constraint damaged = {0};

        assert_ok(constraint_parse(text, &read));
        assert_string_equal(read.structure, "a::b");
        assert_string_equal(read.first, name);
        assert_int_equal(read.number, number);

        random_damage(&random, (uint8_t *)text, strlen(text), 1);
        if (succeeded(constraint_parse(text, &damaged)))
            assert_true(*damaged.structure && strstr(text, damaged.structure));
    }
}

TEST(a_name_may_leave_out_scopes_and_arguments)
{
    assert_true(names_structure("struct conn", "conn"));
    assert_true(names_structure("conn", "app::net::conn"));
    assert_true(names_structure("net::conn", "app::net::conn"));
    assert_true(names_structure("pool", "app::pool<a::b>"));
    assert_true(names_structure("node", "map<int>::node"));
    assert_false(names_structure("map", "map<int>::node"));
    assert_false(names_structure("conn", "myconn"));
    assert_false(names_structure("ool", "pool<int>"));
    assert_false(names_structure("b>", "pool<a::b>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_each_of_the_four_forms),
        cmocka_unit_test(says_what_it_expected),
        cmocka_unit_test(reads_back_what_was_written_and_survives_damage),
        cmocka_unit_test(a_name_may_leave_out_scopes_and_arguments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
