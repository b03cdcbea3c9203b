#include "layout/lettered.h"
#include "layout/unified.h"
#include "support/random.h"
#include "support/scratch.h"

static void check(const char *source, const char *lines, const char *order, const char *expected)
{
    SCOPED(buffer_free) struct buffer after = {0};

    assert_ok(rewrite_lettered(text_bytes(source), lines, order, &after));
    assert_string_equal(buffer_text(&after), expected);
}

static void refused(const char *source, const char *lines, const char *order, const char *reason)
{
    SCOPED(buffer_free) struct buffer after = {0};

    assert_fails(rewrite_lettered(text_bytes(source), lines, order, &after), reason);
}

TEST(a_member_moves_with_its_comments)
{
    check("struct s { // head\n  int a;\n  int b;\n\n  /* alone */\n\n  // above\n  int c; // "
          "beside\n         // and below\n};",
          "238", "cab",
          "struct s { // head\n  // above\n  int c; // beside\n         // and below\n  int a;\n  "
          "int b;\n\n  /* alone */\n\n};");
    check("struct s {\n  int a;\n  ///< of a\n  int b; /* } ; \" */\n  int c;\n};", "245", "bca",
          "struct s {\n  int b; /* } ; \" */\n  int c;\n  int a;\n  ///< of a\n};");
}

TEST(declarators_are_split_only_where_they_part)
{
    check("struct s {\n\tconst char *a, b[2], (*c)(int, int);\n\tint d;\n};", "2223", "acdb",
          "struct s {\n\tconst char *a;\n\tconst char (*c)(int, int);\n\tint d;\n\tconst char "
          "b[2];\n};");
    check("struct s {\n  int a, /* one */\n      b, /* two */\n      c; /* three */\n};", "234",
          "cab", "struct s {\n  int c; /* three */\n  int a, /* one */\n      b; /* two */\n};");
    check(
        "struct s {\n  map<int, pair<x, y>> a, b{1, 2}, c = f(1, 2);\n};", "222", "cab",
        "struct s {\n  map<int, pair<x, y>> c = f(1, 2);\n  map<int, pair<x, y>> a, b{1, 2};\n};");
    check("struct s {\n  int a; long b;\n  char c;\n};", "223", "bca",
          "struct s {\n  long b;\n  char c;\n  int a;\n};");
    check("struct s { int a, b; char c; };", "111", "cba", "struct s { char c; int b; int a; };");
}

TEST(line_breaks_stay_as_they_were)
{
    check("\xef\xbb\xbfstruct s {\r\n  int a, b; // x\r\n\r\n  int c;\r\n};", "224", "bca",
          "\xef\xbb\xbfstruct s {\r\n  int b; // x\r\n\r\n  int c;\r\n  int a;\r\n};");
}

TEST(a_member_keeps_its_access_and_methods_stay)
{
    check("class s {\npublic:\n  s(int a) : a{a}, b{2} { f(\"}\"); }\n  int a;\n  int b;\n  bool "
          "operator<(s c) const { return '{'; }\nprivate:\n  int c;\n  int d;\n  int e;\n};",
          "4589a", "aebcd",
          "class s {\npublic:\n  s(int a) : a{a}, b{2} { f(\"}\"); }\n  int a;\nprivate:\n  int "
          "e;\npublic:\n  int b;\n  bool operator<(s c) const { return '{'; }\nprivate:\n  int "
          "c;\n  int d;\n};");
}

TEST(what_cannot_move_is_worked_around)
{
    check("struct s {\n  int a;\n  int b;\n#ifdef X\n  int c;\n#else\n  long c, z;\n#endif\n};",
          "235", "cab",
          "struct s {\n#ifdef X\n  int c;\n#else\n  long c, z;\n#endif\n  int a;\n  int b;\n};");
    check("struct s {\n  HEAD\n  int c;\n  int d;\n  int e;\n};", "22345", "abecd",
          "struct s {\n  HEAD\n  int e;\n  int c;\n  int d;\n};");
    check("struct s {\n  typedef int t;\n  int a;\n#define A 1\n  int b;\n  int c;\n  t d;\n};",
          "3567", "adbc",
          "struct s {\n  typedef int t;\n  int a;\n#define A 1\n  t d;\n  int b;\n  int c;\n};");
}

TEST(what_is_not_safe_is_refused_with_the_reason)
{
    refused("struct s {\n#if X\n int a;\n int b;\n#endif\n};", "34", "ba", "is under an #if");
    refused("struct s {\n#if X\n int a;\n int b;\n#endif\n int c;\n};", "346", "acb",
            "c on line 6 would have to go under an #if");
    refused("struct s {\n FIELDS(int);\n int c;\n};", "223", "acb",
            "a on line 2 is declared by a macro");
    refused("struct s {\n ONE(a);\n ONE(b);\n};", "23", "ba", "is declared by a macro");
    refused("DEFINE(s, a, b);", "11", "ba", "a macro does");
    refused("struct s {\n struct t {int x;} a, b;\n int c;\n};", "223", "acb", "cannot be split");
    refused("struct s {\n enum {N = 2} a;\n int b[N];\n};", "23", "ba",
            "b on line 3 would come before");
    refused("struct s {\n int a = 1;\n int b = a + 1;\n};", "23", "ba", "something that it uses");
    refused("struct s {\n s() : a(1), b(a + 1) {}\n int a;\n int b;\n};", "34", "ba",
            "b on line 4 would come before a member that a constructor");
    refused("struct s {\n int a;\n int b;\n s(int a) noexcept : a{a}, b{this->a} {}\n};", "23",
            "ba", "a constructor");
    check("struct s {\n s(int a) : a(a), b(a) { b = f(this->a); }\n int a;\n int b;\n};", "34",
          "ba", "struct s {\n s(int a) : a(a), b(a) { b = f(this->a); }\n int b;\n int a;\n};");
    refused("struct s {\n int a;\n int b : 3, : 5;\n};", "23", "ba", "bit-field without a name");
    refused("struct s {\n int a;\n#include \"more\"\n int b;\n};", "24", "ba", "#include");
}

TEST(a_source_that_has_changed_is_refused)
{
    refused("struct s {\n int a;\n int x;\n};", "23", "ba", "no longer matches");
    refused("struct s {\n int a;\n int b;\n int c;\n};", "23", "ba", "line 4 declares a field");
    refused("struct s {\n int a;\n};", "23", "ba", "line 3 does not declare b");
    refused("\n\nstruct s {\n int a;\n int b;\n};", "23", "ba", "no longer matches");
    refused("", "23", "ba", "no longer matches");
}

TEST(any_order_keeps_each_name_with_its_comment)
{
    struct random random = {5};

    for (int round = 0; round < 2000; round++) {
        SCOPED(buffer_free) struct buffer source = {0};
        SCOPED(buffer_free) struct buffer after = {0};
        char lines[9] = "", order[9] = "";
        bool continues = false;

        buffer_append_text(&source, "struct s {\n");
        for (int i = 0, line = 2; i < 8; i++) {
            size_t other = random_below(&random, i + 1);
            bool breaks = random_below(&random, 2);

            buffer_printf(&source, " %s%c", continues ? "" : "INT ", 'a' + i);
            continues = i < 7 && random_below(&random, 2);
            buffer_printf(&source, "%c /*%d*/%s", continues ? ',' : ';', i, breaks ? "\n" : "");
            lines[i] = (char)('0' + line);
            line += breaks;
            order[i] = order[other];
            order[other] = (char)('a' + i);
        }
        buffer_append_text(&source, "};");
        assert_ok(rewrite_lettered(buffer_bytes(&source), lines, order, &after));

        const char *at = strchr(buffer_text(&after), '{');
        for (int i = 0; i < 8; i++) {
            bool needs_type = !i || at[1] == ';';
            const char *name = strpbrk(at + 1, "abcdefgh"), *type = strstr(at, "INT");

            require(name);
            assert_int_equal(*name, order[i]);
            assert_int_equal(name[5], '0' + order[i] - 'a');
            assert_int_equal(type && type < name, needs_type);
            at = name;
        }
        assert_int_equal(at[1], ';');

        random_damage(&random, source.data, source.size, 2);
        error_free(rewrite_lettered(buffer_bytes(&source), lines, order, &after));
    }
}

static void add_random_lines(struct random *random, struct buffer *a, struct buffer *b)
{
    for (int line = 0; line < 60; line++) {
        uint64_t fate = random_below(random, 20);
        const char *text = &"xyz\r\n"[random_below(random, 5)];

        buffer_append_text(a, fate == 0 ? "" : text);
        buffer_append_text(b, fate == 1 ? "" : text);
    }
    buffer_append_text(a, random_below(random, 2) ? "end" : "");
    buffer_append_text(b, random_below(random, 2) ? "end" : "");
}

TEST(patch_turns_one_text_into_the_other)
{
    SCOPED(buffer_free) struct buffer diff = {0};
    struct buffer afters[100] = {0};
    struct random random = {6};

    for (size_t i = 0; i < ARRAY_SIZE(afters); i++) {
        SCOPED(buffer_free) struct buffer before = {0};
        AUTO_FREE char *name = xasprintf("%zu \"é\".h", i);

        add_random_lines(&random, &before, &afters[i]);
        write_file(name, before.data, before.size);
        unified_diff(name, buffer_bytes(&before), buffer_bytes(&afters[i]), &diff);
    }
    write_file("all.diff", diff.data, diff.size);
    assert_int_equal(system("patch -p1 --silent --fuzz=0 <all.diff"), 0);
    for (size_t i = 0; i < ARRAY_SIZE(afters); i++) {
        AUTO_FREE char *name = xasprintf("%zu \"é\".h", i);
        SCOPED(buffer_free) struct buffer patched = read_file(name);

        assert_string_equal(buffer_text(&patched), buffer_text(&afters[i]));
        buffer_free(&afters[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_member_moves_with_its_comments),
        cmocka_unit_test(declarators_are_split_only_where_they_part),
        cmocka_unit_test(line_breaks_stay_as_they_were),
        cmocka_unit_test(a_member_keeps_its_access_and_methods_stay),
        cmocka_unit_test(what_cannot_move_is_worked_around),
        cmocka_unit_test(what_is_not_safe_is_refused_with_the_reason),
        cmocka_unit_test(a_source_that_has_changed_is_refused),
        cmocka_unit_test(any_order_keeps_each_name_with_its_comment),
        scratch_test(patch_turns_one_text_into_the_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
