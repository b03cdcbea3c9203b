#include "import/format.h"
#include "import/stacks_of.h"

/* Strings 0 to 3, and the column cpu/nanoseconds. */
#define HEAD "6'' 6'cpu' 6'nanoseconds' 6'main' 1{1:1 2:2} "
#define MAIN "5{1:1 2:3} 4{1:1 4{1:1}} "

/* Encodes fields written as NUMBER:INTEGER, NUMBER'TEXT' or NUMBER{FIELDS}. */
static struct buffer pack(const char *text)
{
    struct buffer levels[4] = {0}, *out = levels;

    for (char *next = (char *)text; *next; next += strspn(next, " ")) {
        if (*next == '}') {
            next++;
            out--;
            buffer_append_uleb(out, out[1].size);
            buffer_append(out, buffer_text(&out[1]), out[1].size);
            buffer_free(&out[1]);
            continue;
        }

        uint64_t number = strtoull(next, &next, 10);
        char kind = *next++;
        buffer_append_uleb(out, number << 3 | (kind == ':' ? 0 : 2));
        if (kind == ':') {
            buffer_append_uleb(out, strtoull(next, &next, 0));
        } else if (kind == '{') {
            out++;
        } else {
            size_t length = strcspn(next, "'");

            buffer_append_uleb(out, length);
            buffer_append(out, next, length);
            next += length + 1;
        }
    }
    return levels[0];
}

static char *stacks(const char *text, const char *event)
{
    SCOPED(buffer_free) struct buffer file = pack(text);

    return stacks_of(buffer_bytes(&file), event);
}

static void refused(const char *text, const char *cause)
{
    SCOPED(buffer_free) struct buffer file = pack(text);

    assert_refused(buffer_bytes(&file), cause);
}

static struct source *source_of(const char *text)
{
    SCOPED(buffer_free) struct buffer file = pack(text);
    struct source *source;

    assert_ok(read_file(buffer_bytes(&file), &source));
    return source;
}

TEST(fields_come_in_any_order_and_ids_are_any_numbers)
{
    assert_text(stacks("9:5 2{1:900 1:0xffffffffff 2:7} 99'later' 4{4{1:77} 1:900 5:1} "
                       "4{1:0xffffffffff 4{1:5}} 5{2:4 1:77} 5{1:5 2:3} " HEAD "6'leaf'",
                       NULL),
                "main;leaf 7\n");
}

TEST(each_column_is_an_event)
{
    const char *text = HEAD MAIN "6'samples' 6'count' 6'wall' 6'microseconds' 1{1:4 2:5} "
                                 "1{1:6 2:7} 1{1:1 2:2} 2{1:1 2:30 2:3 2:5 2:0} "
                                 "2{1:1 2:-4 2:1 2:1 2:9}";
    AUTO(source) struct source *source = source_of(text);
    const struct event_info *events = source->info.events;

    assert_int_equal(source->info.event_count, 4);
    assert_int_equal(events[0].samples, 3);
    assert_string_equal(events[2].unit, UNIT_NANOSECONDS);
    assert_text(stacks(text, NULL), "main 30\n");
    assert_text(stacks(text, "samples"), "main 4\n");
    assert_text(stacks(text, "wall"), "main 6000\n");
    assert_text(stacks(text, "cpu-4"), "main 9\n");
}

TEST(the_period_says_how_many_samples_a_value_is)
{
    AUTO(source) struct source *source = source_of(HEAD MAIN "11{1:1 2:2} 12:10 2{1:1 2:70}");

    assert_int_equal(source->info.samples, 7);
}

TEST(frames_are_named_as_everywhere_else)
{
    assert_text(stacks(HEAD "6'/bin/app' 6'[kernel.kallsyms]_text' 6'read' 6'_ZN1a1bEv' "
                            "3{1:1 2:0x5000 3:0x9000 4:0x1000 5:4} 3{1:2 5:5} "
                            "5{1:1 2:3} 5{1:2 2:6} 5{1:3 3:7} "
                            "4{1:1 2:1 3:0x5010} 4{1:2 2:1 3:0x5020 4{1:3} 4{1:1}} "
                            "4{1:3 3:0x77} 4{1:4} 4{1:5 2:2 3:8 4{1:2}} "
                            "2{1:5 1:4 1:3 1:2 1:1 2:1} 2{2:2}",
                       NULL),
                "[unknown] 2\napp+0x1010;main;a::b;[unknown]+0x77;[unknown];read_[k] 1\n");
}

TEST(other_profilers_name_threads_by_labels)
{
    const char *text = HEAD MAIN "6'thread_name' 6'node' 6'thread_id' 6'state' "
                                 "2{1:1 2:1 3{1:4 2:5} 3{1:6 3:43} 3{1:7 2:3}} 2{1:1 2:2}";
    AUTO(source) struct source *source = source_of(text);
    SCOPED(filter_free) struct filter filter = FILTER_NOTHING;

    assert_text(stacks(text, NULL), "main 2\nnode;main 1\n");
    vector_push(&filter.tids, 43);
    vector_push(&filter.labels, xstrdup("thread_id=43"));
    vector_push(&filter.labels, xstrdup("state=main"));

    AUTO(query) struct query *query = query_over(source, &filter);
    assert_text(scanned_stacks(query), "main 1|");
}

TEST(a_stack_past_the_limit_is_truncated)
{
    for (int depth = MAX_STACK_FRAMES; depth < MAX_STACK_FRAMES + 3; depth++) {
        SCOPED(buffer_free) struct buffer text = {0};

        buffer_append_text(&text, HEAD MAIN "2{2:1 ");
        for (int i = 0; i < depth; i++)
            buffer_append_text(&text, "1:1 ");
        buffer_append_text(&text, "}");

        AUTO(source) struct source *source = source_of(buffer_text(&text));
        assert_int_equal(source->info.truncated, depth > MAX_STACK_FRAMES);
    }
}

TEST(damage_is_named)
{
    SCOPED(buffer_free) struct buffer file = pack(HEAD MAIN "2{1:1 2:1}"), text = {0};

    assert_refused((struct bytes){file.data, file.size - 1}, "cut short");
    refused(HEAD "2{1:8 2:1}", "location 8 is missing");
    refused(HEAD "4{1:1 4{1:9}} 2{1:1 2:1}", "function 9 is missing");
    refused(HEAD "4{1:1 2:2} 2{1:1 2:1}", "mapping 2 is missing");
    refused(HEAD "1{1:-1}", "string -1 is missing");
    refused(HEAD MAIN "5{1:1}", "function 1 twice");
    refused(HEAD MAIN "2{1:1 2:1 2:1}", "sample 1 has 2 values for 1 columns");
    refused(HEAD MAIN "2{1:1 2:0x7fffffffffffffff} 2{1:1 2:1}", "63 bits");
    refused("6'' 2{} 2{}", "what its values are");

    buffer_printf(&text, HEAD "6'%*s'", (int)MIB + 1, "");
    refused(buffer_text(&text), "over 1 MiB");
}

TEST(text_is_not_taken_for_a_profile)
{
    static const char *const texts[] = {"\n\nmain 1\n", "2\r\n",
                                        "\n\x02"
                                        "ab2\x01"
                                        "c",
                                        "\"a\";b 1\n*c 2\n"};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_false(pprof_format.recognise(text_bytes(texts[i])));
}

TEST(decoding_can_be_stopped)
{
    SCOPED(buffer_free) struct buffer file = pack(HEAD MAIN);
    SCOPED(buffer_free) struct buffer row = pack("2{1:1 2:1}");

    while (file.size < MIB)
        buffer_append(&file, row.data, row.size);
    assert_decoding_can_be_stopped(buffer_bytes(&file));
}

TEST(random_damage_is_survived)
{
    SCOPED(buffer_free)
    struct buffer file = pack(HEAD MAIN "6'pid' 3{1:1 2:16 3:99 5:3 6:1} 13:3 11{1:1 2:2} 12:2 "
                                        "4{1:2 2:1 3:20 4{1:1 2:7} 4{1:1 2:9}} 4{1:3 2:1 3:30} "
                                        "2{1:1 1:2 2:10 3{1:4 3:41}} 2{1:3 2:4 3{1:3 2:1}}");

    assert_survives_damage(buffer_bytes(&file));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_come_in_any_order_and_ids_are_any_numbers),
        cmocka_unit_test(each_column_is_an_event),
        cmocka_unit_test(the_period_says_how_many_samples_a_value_is),
        cmocka_unit_test(frames_are_named_as_everywhere_else),
        cmocka_unit_test(other_profilers_name_threads_by_labels),
        cmocka_unit_test(a_stack_past_the_limit_is_truncated),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(text_is_not_taken_for_a_profile),
        cmocka_unit_test(decoding_can_be_stopped),
        cmocka_unit_test(random_damage_is_survived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
