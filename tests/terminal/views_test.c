#include <locale.h>

#include "query/memory_source.h"
#include "support/random.h"
#include "terminal/annotation_view.h"
#include "terminal/progress.h"
#include "terminal/summary.h"
#include "terminal/table_view.h"
#include "terminal/text.h"
#include "terminal/tree_view.h"

enum view {
    HEADING = 1 << 0,
    FUNCTIONS = 1 << 1,
    THREADS = 1 << 2,
    TREE = 1 << 3,
    ANNOTATION = 1 << 4,
    INFO = 1 << 5,
};

static void print_views(const struct terminal *terminal, struct query *query, unsigned views)
{
    const struct profile_info *info = query_info(query);
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    SCOPED(annotation_free) struct annotation annotation = {0};
    SCOPED(table_free) struct table threads = {0};

    assert_ok(stack_weights_collect(query, NEED_NAMES, &weights));
    assert_ok(table_of_tasks(query, BY_THREAD, NULL, &threads));

    SCOPED(table_free) struct table functions = table_of_frames(&weights, BY_FUNCTION);
    SCOPED(call_tree_free) struct call_tree tree = call_tree_of_callees(&weights, 0, WHOLE_TREE);
    assert_ok(
        annotation_build(query, &weights, functions.rows.items[0].frame.function, &annotation));
    if (views & HEADING)
        print_heading(terminal, info);
    if (views & FUNCTIONS)
        print_table(terminal, &functions, info->events, "Function", 3);
    if (views & THREADS)
        print_table(terminal, &threads, info->events, "Thread", SIZE_MAX);
    if (views & TREE)
        print_tree(terminal, &tree, info->events, "Function");
    if (views & ANNOTATION)
        print_annotation(terminal, &annotation, info->events, false);
    if (views & INFO)
        print_info(terminal, info);
}

static char *render(struct memory_source *source, struct terminal terminal, unsigned views)
{
    AUTO(query) struct query *query = query_over(&source->source, NULL);
    char *text;
    size_t size;

    terminal.stream = open_memstream(&text, &size);
    terminal.columns = terminal.columns ?: DEFAULT_COLUMNS;
    print_views(&terminal, query, views);
    fclose(terminal.stream);
    return text;
}

static struct memory_source *program(void)
{
    struct memory_source *source = memory_source_new("cpu");

    source->source.info.target = xstrdup("./app --fast");
    ADD(source, "main;parse;^next", 5 * NS_PER_SECOND, .count = 1000);
    ADD(source, "main;parse;/lib/libc.so.6!read;vfs_read_[k]", 3 * NS_PER_SECOND, .count = 600);
    ADD(source, "main;sort;sort", 3 * NS_PER_SECOND / 2, .count = 300);
    ADD(source, "[truncated];sort", NS_PER_SECOND / 2, .count = 100, .tid = 11, .comm = "pool");
    memory_source_lose(source, 0, 500);
    return source;
}

TEST(a_report_says_what_is_missing)
{
    AUTO(memory_source) struct memory_source *source = program();

    source->source.info.unfinished = true;
    assert_text(render(source, (struct terminal){0}, HEADING | FUNCTIONS),
                "./app --fast\n"
                "cpu: 10.0 s over 10.0 s (1.00 CPUs)\n"
                "2,000 samples, 500 lost (20.0%), 100 truncated (5.0%)\n"
                "note: the recording is unfinished: its writer is still running, or was killed\n"
                "\n"
                "  Self     Time  Total  Function        Object\n"
                " 50.0%   5.00 s  50.0%  next (inlined)  app\n"
                " 30.0%   3.00 s  30.0%  vfs_read_[k]    [kernel]\n"
                " 20.0%   2.00 s  20.0%  sort            app\n"
                "                        ... 4 more (-n 0 shows all)\n");
}

TEST(only_forks_indent_a_tree)
{
    AUTO(memory_source) struct memory_source *source = program();

    assert_text(render(source, (struct terminal){.unicode = true}, TREE),
                " Total   Self  Function\n"
                " 95.0%         ├─ main\n"
                " 80.0%         │  ├─ parse\n"
                " 50.0%  50.0%  │  │  ├─ next (inlined)\n"
                " 30.0%         │  │  └─ read\n"
                " 30.0%  30.0%  │  │     vfs_read_[k]\n"
                " 15.0%  15.0%  │  └─ sort (recursive)\n"
                "  5.0%         └─ [truncated]\n"
                "  5.0%   5.0%     sort\n");
}

TEST(a_long_chain_keeps_its_ends)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    SCOPED(buffer_free) struct buffer stack = {0};

    for (int i = 0; i < 1000; i++)
        buffer_printf(&stack, "f%d;", i);
    ADD(source, buffer_text(&stack));

    AUTO_FREE char *text = render(source, (struct terminal){0}, TREE);
    AUTO_FREE char *wide = render(source, (struct terminal){.wide = true}, TREE);
    assert_non_null(strstr(text, "f7\n               ... 984 more frames\n  100%         f992\n"));
    assert_non_null(strstr(wide, "f500\n"));
}

TEST(advice_names_each_package_once)
{
    struct gap list[] = {
        {"/lib/libc.so.6", REMEDY_PACKAGE, "libc6-dbg"},
        {"/home/me/app", REMEDY_REBUILD},
        {"/lib/libm.so.6", REMEDY_PACKAGE, "libc6-dbg"},
    };
    AUTO_FREE char *text = NULL;
    size_t size;
    struct terminal terminal = {open_memstream(&text, &size), DEFAULT_COLUMNS};

    print_advice(&terminal, &(struct gaps){{list, ARRAY_SIZE(list)}});
    fclose(terminal.stream);
    assert_string_equal(text, "\nFor more names, lines and inlined calls:\n"
                              "  apt install libc6-dbg\n"
                              "  build app with -g, or give --debug-dir\n");
}

TEST(no_line_is_too_wide_or_unsafe)
{
    static const char *const pieces[] = {
        "関数", "<", ">", "::", " ", "\033[2J", "\xff", "abcdefgh"};
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    SCOPED(buffer_free) struct buffer stack = {0};
    struct random random = {6};

    /* Each level forks, so the tree is as deep as it can be. */
    for (int level = 0; level < 60; level++) {
        SCOPED(buffer_free) struct buffer name = {0};

        for (size_t length = 1 + random_below(&random, 60); length; length--)
            buffer_append_text(&name, pieces[random_below(&random, ARRAY_SIZE(pieces))]);
        buffer_printf(&stack, "%s!%s;", buffer_text(&name), buffer_text(&name));

        AUTO_FREE char *side = xasprintf("%sleaf%d", buffer_text(&stack), level);
        ADD(source, side, .comm = buffer_text(&name));
        ADD(source, buffer_text(&stack), 1 + random_below(&random, UINT64_MAX / 64));
        profile_info_add_note(&source->source.info, buffer_text(&name));
    }
    source->source.info.target = xstrdup(buffer_text(&stack));

    for (size_t columns = MIN_COLUMNS; columns <= 120; columns += 5) {
        struct terminal terminal = {.columns = columns, .unicode = columns % 2};
        AUTO_FREE char *text = render(source, terminal, ~0U);

        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            assert_in_range(text_width(line), 0, columns);
            assert_text(text_safe(line), line);
        }
    }
}

TEST(a_pipe_gets_no_colour_or_progress)
{
    AUTO(memory_source) struct memory_source *source = program();
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    struct progress progress = progress_start(stream);

    assert_false(progress.terminal.colour);
    progress.next_draw_ns = 0;
    progress_show(&progress, "working");
    progress_clear(&progress);
    fclose(stream);
    assert_string_equal(text, "");

    AUTO_FREE char *coloured = render(source, (struct terminal){.colour = true}, FUNCTIONS);
    assert_non_null(strstr(coloured, "\033[0;31m50.0%\033[0m"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_says_what_is_missing),
        cmocka_unit_test(only_forks_indent_a_tree),
        cmocka_unit_test(a_long_chain_keeps_its_ends),
        cmocka_unit_test(advice_names_each_package_once),
        cmocka_unit_test(no_line_is_too_wide_or_unsafe),
        cmocka_unit_test(a_pipe_gets_no_colour_or_progress),
    };

    setlocale(LC_CTYPE, "C.UTF-8");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
