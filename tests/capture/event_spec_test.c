#include "capture/event_spec.h"

#include "support/check.h"
#include "support/random.h"

static struct error *check(const char *text)
{
    SCOPED(event_spec_free) struct event_spec spec = {0};

    return event_spec_parse(text, &spec);
}

static void assert_name(const char *text, const char *name, bool precise)
{
    SCOPED(event_spec_free) struct event_spec spec = {0};

    assert_ok(event_spec_parse(text, &spec));
    assert_string_equal(spec.name, name);
    assert_int_equal(spec.precise, precise);
    assert_true(!spec.label && spec.sample_rate == 0 && spec.sample_ratio == 1);
}

#define EVERY_OPTION \
    " cycles , Sample_Rate = 100,sample_ratio=3,,label=x,LABEL= a=b ,callchain,Precise"

TEST(options_in_any_case_and_spacing)
{
    SCOPED(event_spec_free) struct event_spec spec = {0};

    assert_ok(event_spec_parse(EVERY_OPTION, &spec));
    assert_string_equal(spec.name, "cycles");
    assert_string_equal(spec.label, "a=b");
    assert_true(spec.sample_rate == 100 && spec.sample_ratio == 3 && spec.precise);
    assert_name("sched:sched_switch", "sched:sched_switch", false);
}

TEST(a_template_keeps_its_commas)
{
    assert_name("call:a:f<g<int, int>, 2>::h", "call:a:f<g<int, int>, 2>::h", false);
    assert_name("call:a:f<int, 2>,precise", "call:a:f<int, 2>", true);
    assert_name("call:a:operator<,precise", "call:a:operator<", true);
    assert_name("call:a:f<1, 2>::operator->,precise", "call:a:f<1, 2>::operator->", true);
}

TEST(each_mistake_is_named)
{
    assert_fails(check(""), "has no name");
    assert_fails(check(" ,precise"), "has no name");
    assert_fails(check("cpu,fast"), "'fast' is not an option");
    assert_fails(check("cpu,precise=1"), "'precise=1' is not an option");
    assert_fails(check("cpu,label="), "'label=' is not an option");
    assert_fails(check("cpu,sample_rate=0"), "sample_rate: \"0\" is out of range");
    assert_fails(check("cpu,sample_ratio=1000001"), "out of range");
    assert_fails(check("cpu,sample_ratio=x"), "not a whole number");
}

TEST(damaged_text_is_refused_with_a_hint_or_makes_sense)
{
    struct random random = {1};

    for (int round = 0; round < 20000; round++) {
        SCOPED(event_spec_free) struct event_spec spec = {0};
        AUTO_FREE char *text = xstrdup(EVERY_OPTION);

        text[random_below(&random, strlen(text))] = "<>,="[round % 4];
        random_damage(&random, (uint8_t *)text, strlen(text), round % 3);

        AUTO(error) struct error *error = event_spec_parse(text, &spec);
        assert_true(error ? error->hint != NULL : *spec.name && spec.sample_ratio);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_in_any_case_and_spacing),
        cmocka_unit_test(a_template_keeps_its_commas),
        cmocka_unit_test(each_mistake_is_named),
        cmocka_unit_test(damaged_text_is_refused_with_a_hint_or_makes_sense),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
