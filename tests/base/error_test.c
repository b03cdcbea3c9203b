#include <errno.h>

#include "support/check.h"

TEST(an_error_gathers_context_on_its_way_up)
{
    errno = ENOENT;
    AUTO(error) struct error *error = error_from_errno("cannot open %s", "100%s");

    error = error_with_hint(error_wrap(error_with_hint(error, "first"), "pid %d", 41), "second");
    assert_string_equal(error->message, "pid 41: cannot open 100%s: No such file or directory");
    assert_string_equal(error->hint, "second");
    assert_int_equal(error->code, ENOENT);
}

TEST(a_hint_can_build_on_the_earlier_one)
{
    AUTO(error) struct error *error = error_with_hint(error_new("failed"), "retry");

    error = error_with_hint(error, "%s, or give up", error->hint);
    assert_string_equal(error->hint, "retry, or give up");
}

static void keep_line(void *context, const char *line)
{
    *(char **)context = xstrdup(line);
}

TEST(notifying_is_optional)
{
    AUTO_FREE char *line = NULL;

    notify(NULL, "unheard");
    notify(&(struct notifier){NULL, &line}, "unheard");
    notify(&(struct notifier){keep_line, &line}, "%d lost", 3);
    assert_string_equal(line, "3 lost");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gathers_context_on_its_way_up),
        cmocka_unit_test(a_hint_can_build_on_the_earlier_one),
        cmocka_unit_test(notifying_is_optional),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
