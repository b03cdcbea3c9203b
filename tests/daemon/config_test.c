#include "daemon/config.h"

#include <ctype.h>

#include "support/random.h"
#include "support/scratch.h"

#define CLEAN                                            \
    "# what to sample\n"                                 \
    "cpu\n"                                              \
    "mem_load_retired.l1_miss,label=dc-misses,precise\n" \
    "page-faults,sample_rate=100,callchain\n"            \
    "branches,sample_ratio=4#rarely\n"

static struct error *parse(const char *text, struct config *config)
{
    config_free(config);
    return config_parse(text_bytes(text), "my.conf", config);
}

static void assert_same_as_clean(const struct config *config)
{
    const struct event_spec *events = config->events;

    require(config->event_count == 4);
    assert_int_equal(strcasecmp(events[0].name, "cpu"), 0);
    assert_true(!events[0].label && !events[0].precise && !events[0].sample_rate);
    assert_int_equal(strcasecmp(events[1].name, "mem_load_retired.l1_miss"), 0);
    assert_int_equal(strcasecmp(events[1].label, "dc-misses"), 0);
    assert_true(events[1].precise);
    assert_int_equal(events[2].sample_rate, 100);
    assert_int_equal(events[3].sample_ratio, 4);
}

static const char *pick(struct random *random, const char *const *choices, size_t count)
{
    return choices[random_below(random, count)];
}

TEST(an_untidy_file_reads_like_a_clean_one)
{
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    static const char *const spaces[] = {"", "", " ", "\t ", "\u00a0"};

    for (uint64_t seed = 0; seed < 2000; seed++) {
        SCOPED(buffer_free) struct buffer text = {0};
        SCOPED(config_free) struct config config = {0};
        struct random random = {seed};
        const char *ending = pick(&random, endings, ARRAY_SIZE(endings));
        unsigned blank_lines = random_below(&random, 3);

        buffer_append_text(&text, seed % 2 ? "\ufeff" : "");
        for (const char *at = CLEAN; *at; at++) {
            const char *space =
                strchr(",=\n", *at) ? pick(&random, spaces, ARRAY_SIZE(spaces)) : "";

            if (*at != '\n')
                buffer_printf(&text, "%s%c%s", space, seed % 3 ? *at : toupper(*at), space);
            for (unsigned i = 0; *at == '\n' && (at[1] || seed % 5) && i <= blank_lines; i++)
                buffer_printf(&text, "%s%s%s", space, ending, space);
        }
        assert_ok(parse(buffer_text(&text), &config));
        assert_same_as_clean(&config);
        for (unsigned i = 0; i < 4; i++)
            assert_int_equal(config.lines[i], 1 + (i + 1) * (blank_lines + 1));
    }
}

TEST(a_wrong_line_is_named_by_number)
{
    SCOPED(config_free) struct config config = {0};

    assert_fails(parse("cpu\r\n\r\nbranches,rate=5\r\n", &config), "my.conf: line 3: 'rate=5'");
    assert_fails(parse("cpu\r#\rfaults,sample_rate=x", &config), "line 3: sample_rate");
    assert_fails(parse(",label=x", &config), "line 1: the event ',label=x' has no name");
    assert_fails(parse("\ncpu label=x", &config), "line 2: 'cpu label=x' is not the name");
    assert_fails(parse("cpu;faults", &config), "line 1: 'cpu;faults' is not the name");
    assert_fails(parse("cpu\nfaults,label=CPU", &config), "line 2: 'CPU' is on line 1 already");
    assert_fails(parse("# nothing\n\n", &config), "my.conf: it names no event");
    assert_fails(parse("", &config), "it names no event");
    assert_ok(parse("call:/my app/a.out:operator=", &config));
}

TEST(sixteen_events_are_the_limit)
{
    SCOPED(buffer_free) struct buffer text = {0};
    SCOPED(config_free) struct config config = {0};

    for (int i = 0; i < 16; i++)
        buffer_printf(&text, "r%x\n", i);
    assert_ok(parse(buffer_text(&text), &config));
    assert_int_equal(config.event_count, 16);
    buffer_append_text(&text, "\ncpu\n");
    assert_fails(parse(buffer_text(&text), &config), "line 18: more than 16 events");
}

TEST(files_are_loaded_or_clearly_refused)
{
    SCOPED(config_free) struct config config = {0};

    write_file("a.conf", CLEAN, strlen(CLEAN));
    assert_ok(config_load("a.conf", &config));
    assert_same_as_clean(&config);
    assert_string_equal(config.path, "a.conf");
    config_free(&config);

    write_file("a.conf", "\xff\xfep\0u\0", 6);
    assert_fails(config_load("a.conf", &config), "a.conf: it is UTF-16");
    config_free(&config);
    write_file("a.conf", "c\0p\0u\0", 6);
    assert_fails(config_load("a.conf", &config), "UTF-16, or not text");
    config_free(&config);
    assert_fails(config_load("absent.conf", &config), "absent.conf");
}

TEST(damage_gives_events_or_an_error_with_a_hint)
{
    for (uint64_t seed = 0; seed < 5000; seed++) {
        SCOPED(config_free) struct config config = {0};
        uint8_t text[] = CLEAN;

        random_damage(&(struct random){seed}, text, sizeof(text) - 1, 1 + seed % 4);
        AUTO(error)
        struct error *error =
            config_parse((struct bytes){text, sizeof(text) - 1}, "my.conf", &config);
        if (error)
            assert_true(error->hint && strstr(error->message, "my.conf: ") == error->message);
        else
            assert_in_range(config.event_count, 1, MAX_EVENTS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_untidy_file_reads_like_a_clean_one),
        cmocka_unit_test(a_wrong_line_is_named_by_number),
        cmocka_unit_test(sixteen_events_are_the_limit),
        scratch_test(files_are_loaded_or_clearly_refused),
        cmocka_unit_test(damage_gives_events_or_an_error_with_a_hint),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
