#include "profile/translate.h"

#include "support/check.h"
#include "support/profiles.h"

TEST(copies_say_the_same_while_both_catalogs_grow)
{
    AUTO(catalog) struct catalog *from = catalog_new();
    AUTO(catalog) struct catalog *to = catalog_new();
    SCOPED(translator_free) struct translator translator = {.from = from, .to = to};
    struct random random = {1};

    for (int round = 0; round < 5000; round++) {
        random_stack(&random, round % 2 ? to : from);
        random_task(&random, round % 2 ? to : from);

        stack_id stack = random_stack(&random, from);
        task_id task = random_task(&random, from);
        assert_int_equal(digest_stack(to, translate_stack(&translator, stack)),
                         digest_stack(from, stack));
        assert_int_equal(digest_task(to, translate_task(&translator, task)),
                         digest_task(from, task));
    }
}

static void count_and_move(void *context, struct catalog *to, struct frame *frame)
{
    (void)to;
    ++*(int *)context;
    frame->address += 1000;
}

TEST(only_what_is_asked_for_is_copied_and_only_once)
{
    AUTO(catalog) struct catalog *from = catalog_new();
    AUTO(catalog) struct catalog *to = catalog_new();
    int rewrites = 0;
    SCOPED(translator_free) struct translator translator = {from, to, count_and_move, &rewrites};
    stack_id deep = 0;

    catalog_truncated_root(from);
    /* Far deeper than recursion could go. */
    for (int depth = 0; depth < 500000; depth++)
        deep = catalog_add_stack(from, deep, catalog_add_frame(from, (struct frame){.address = 7}));

    assert_int_equal(translate_stack(&translator, deep), 500000);
    assert_int_equal(translate_stack(&translator, deep), 500000);
    assert_int_equal(translate_stack(&translator, 0), 0);
    assert_int_equal(rewrites, 1);
    assert_int_equal(to->frames.count, 2);
    assert_int_equal(catalog_frame(to, 1).address, 1007);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_say_the_same_while_both_catalogs_grow),
        cmocka_unit_test(only_what_is_asked_for_is_copied_and_only_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
