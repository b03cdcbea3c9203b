#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "import/listing.h"
#include "import/perf_header.h"
#include "import/perf_queue.h"
#include "import/perf_writer.h"
#include "support/check.h"
#include "support/random.h"

static const struct written_event two_events[] = {
    {"cycles:u", PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN},
    {"faults", .period = 50},
};

static void end_sample(struct perf_writer *writer)
{
    end_record(writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
}

static void write_fault(struct perf_writer *writer, uint32_t pid, uint64_t time, uint64_t ip)
{
    begin_sample(writer, 1, pid, time, ip);
    end_sample(writer);
}

static char *list_written(struct perf_writer *writer)
{
    SCOPED(buffer_free) struct buffer file = finish_file(writer);

    return list_bytes(buffer_bytes(&file));
}

/* A shell forks, and its child runs another program. One CPU's samples come a round early. */
static struct buffer family(unsigned form)
{
    struct perf_writer writer = {form, two_events, 2};

    write_comm(&writer, 7, 0, "sh", false);
    write_mapping(&writer, 7, 0, 0x1000, "/none/sh");
    write_fault(&writer, 8, 30, 0x1010);
    write_fault(&writer, 8, 60, 0x1010);
    end_record(&writer, RECORD_END_OF_ROUND, 0);
    write_fork(&writer, 8, 7, 20);
    write_comm(&writer, 8, 40, "my tool", true);
    write_fault(&writer, 8, 45, 0x1010);
    write_mapping(&writer, 8, 50, 0x1000, "/none/tool");
    put(&writer, 100, 3);
    end_news(&writer, PERF_RECORD_LOST, 0, 55);
    end_record(&writer, RECORD_END_OF_ROUND, 0);
    begin_sample(&writer, 0, 7, 70, 0xffffffff81000000);
    put(&writer, 999, 5, PERF_CONTEXT_KERNEL, 0xffffffff81000000, PERF_CONTEXT_USER, 0x1020,
        0x1030);
    end_record(&writer, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    put(&writer, 3); /* the same losses again, as perf sums them up */
    end_news(&writer, PERF_RECORD_LOST_SAMPLES, 0, 0);
    return finish_file(&writer);
}

#define FAMILY                             \
    "! 3 lost\n"                           \
    "30 8/8 sh|faults 50|sh+0x10\n"        \
    "45 8/8 my tool|faults 50|[unknown]\n" \
    "60 8/8 my tool|faults 50|tool+0x10\n" \
    "70 7/7 sh|cycles:u 999|sh+0x30;sh+0x20;[unknown]_[k]\n"

TEST(every_form_gives_the_same_samples)
{
    for (unsigned form = 0; form < FORM_COUNT; form++) {
        SCOPED(buffer_free) struct buffer file = family(form);

        assert_listing(list_bytes(buffer_bytes(&file)), FAMILY);
    }
}

TEST(a_file_that_is_cut_or_unfinished_gives_what_it_has)
{
    const size_t records_size_offset = 48;
    SCOPED(buffer_free) struct buffer pipe = family(FORM_PIPE), file = family(0);
    AUTO_FREE char *cut = list_bytes((struct bytes){pipe.data, pipe.size - 50});

    assert_non_null(strstr(cut, "! it is cut short at byte"));
    assert_non_null(strstr(cut, "60 8/8 my tool|faults 50|tool+0x10\n"));
    assert_null(strstr(cut, "70 7/7"));

    memset(file.data + records_size_offset, 0, 8);
    AUTO_FREE char *unfinished = list_bytes(buffer_bytes(&file));
    assert_non_null(strstr(unfinished, "! perf did not finish it"));
    assert_non_null(strstr(unfinished, "70 7/7 sh|cycles 999|"));
    assert_listing(list_bytes((struct bytes){file.data, 60}), "error: its header is damaged");
}

TEST(a_group_read_through_its_leader_weighs_what_each_event_counted)
{
    const uint64_t format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
    const struct written_event group[] = {{"cycles", PERF_SAMPLE_READ, format},
                                          {"misses", PERF_SAMPLE_READ, format}};
    struct perf_writer writer = {FORM_BIG_ENDIAN, group, 2};

    for (uint64_t i = 1; i <= 3; i++) {
        begin_sample(&writer, 0, 0, i, 1);
        put(&writer, 2, 12345, 1000 * i * i, 100, i < 3 ? 5 : 9, 101);
        end_sample(&writer);
    }
    assert_listing(list_written(&writer), "1 0/0 swapper|cycles 1000|[unknown]\n"
                                          "1 0/0 swapper|misses 5|[unknown]\n"
                                          "2 0/0 swapper|cycles 3000|[unknown]\n"
                                          "3 0/0 swapper|cycles 5000|[unknown]\n"
                                          "3 0/0 swapper|misses 4|[unknown]\n");
}

TEST(the_cpus_record_of_calls_is_a_stack)
{
    const struct written_event event = {"cycles", PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK,
                                        .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK |
                                                              PERF_SAMPLE_BRANCH_HW_INDEX};
    struct perf_writer writer = {0, &event, 1};

    write_comm(&writer, 7, 0, "app", false);
    write_mapping(&writer, 7, 0, 0x1000, "/none/app");
    begin_sample(&writer, 0, 7, 1, 0x1333);
    put_u32(&writer, 4);
    put_u32(&writer, 0);
    put(&writer, 2, 31, 0x1222, 0x1300, 0, 0x1111, 0x1200, 0);
    end_sample(&writer);
    assert_listing(list_written(&writer), "1 7/7 app|cycles 1|app+0x111;app+0x222;app+0x333\n");
}

TEST(a_chain_that_reached_the_kernels_limit_is_truncated)
{
    for (int depth = PERF_MAX_STACK_DEPTH - 1; depth <= PERF_MAX_STACK_DEPTH; depth++) {
        struct perf_writer writer = {0, two_events, 2};

        begin_sample(&writer, 0, 7, 1, 1);
        put(&writer, 1, 1 + depth, PERF_CONTEXT_USER);
        for (int i = 0; i < depth; i++)
            put(&writer, 1);
        end_sample(&writer);

        AUTO_FREE char *listing = list_written(&writer);
        assert_int_equal(strstr(listing, "|[truncated];") != NULL, depth == PERF_MAX_STACK_DEPTH);
    }
}

TEST(only_events_with_samples_count_towards_the_limit)
{
    struct written_event events[40];
    char names[ARRAY_SIZE(events)][4];

    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        snprintf(names[i], sizeof(names[i]), "e%zu", i);
        events[i] = (struct written_event){names[i]};
    }
    for (size_t used = MAX_EVENTS; used <= MAX_EVENTS + 1; used++) {
        struct perf_writer writer = {0, events, ARRAY_SIZE(events)};

        for (size_t i = 0; i < used; i++) {
            begin_sample(&writer, 2 * i, 7, 1, 1);
            end_sample(&writer);
        }

        AUTO_FREE char *listing = list_written(&writer);
        assert_non_null(strstr(listing, used > MAX_EVENTS ? "more than 16 events" : "|e30 1|"));
    }
}

TEST(a_malformed_sample_is_counted)
{
    struct perf_writer writer = {0, two_events, 2};

    begin_sample(&writer, 0, 7, 1, 1);
    put(&writer, 1, UINT64_MAX / 8 + 2, 1);
    end_sample(&writer);
    write_fault(&writer, 0, 2, 1);
    assert_listing(list_written(&writer), "! skipped 1 record with a malformed body (record 1)\n"
                                          "2 0/0 swapper|faults 50|[unknown]\n");
}

TEST(records_leave_the_queue_in_order_two_rounds_later)
{
    SCOPED(perf_queue_free) struct perf_queue queue = {0};
    struct random random = {8};
    uint64_t added = 0, taken = 0, previous = 0;

    for (uint64_t round = 0; round <= 50; round++) {
        for (int i = 0; i < 100; i++, added++) {
            uint64_t time = 1000 * round + 1 + random_below(&random, 1500);

            perf_queue_add(&queue, time, (struct bytes){(uint8_t *)&time, sizeof(time)});
        }
        (round < 50 ? perf_queue_end_round : perf_queue_end)(&queue);
        for (struct bytes record; (record = perf_queue_take(&queue)).size; taken++) {
            struct cursor in = cursor_over(record);
            uint64_t time = cursor_u64(&in);

            assert_true(time >= previous);
            previous = time;
        }
        assert_true(added - taken <= 100);
    }
    assert_int_equal(taken, added);
}

TEST(damage_does_no_harm)
{
    struct random random = {9};
    size_t still_read = 0;

    for (unsigned round = 0; round < 1000; round++) {
        SCOPED(buffer_free) struct buffer file = family(round % FORM_COUNT);

        random_damage(&random, file.data + 8, file.size - 8, 3);

        AUTO_FREE char *listing = list_bytes(buffer_bytes(&file));
        still_read += strstr(listing, "sh+0x") != NULL;
    }
    assert_true(still_read > 200);
}

TEST(files_past_the_limit_are_not_taken_for_generated_code)
{
    struct perf_writer writer = {0, two_events, 2};

    write_comm(&writer, 7, 0, "sh", false);
    for (unsigned i = 0; i < 262144; i++) {
        AUTO_FREE char *path = xasprintf("/none/f%u", i);

        write_mapping(&writer, 7, 0, 0x1000, path);
    }
    write_mapping(&writer, 7, 1, 0x1000, "/none/f5");
    write_mapping(&writer, 7, 1, 0x2000, "/none/new");
    write_fault(&writer, 7, 2, 0x1010);
    write_fault(&writer, 7, 3, 0x2010);

    SCOPED(buffer_free) struct buffer file = finish_file(&writer);
    AUTO_FREE char *listing = list_bytes(buffer_bytes(&file));
    assert_non_null(strstr(listing, "2 7/7 sh|faults 50|f5+0x10\n"));
    assert_non_null(strstr(listing, "3 7/7 sh|faults 50|[further files]+0x10\n"));

    AUTO(source) struct source *source = NULL;
    struct import_options options = {.search.root_fd = OWN_ROOT};
    bool is_noted = false;
    assert_ok(import_read(input_from_bytes(buffer_bytes(&file)), "file", &options, &source));
    vector_for_each (note, &source->info.notes)
        is_noted |= strstr(*note, "no names for files after the first 262144") != NULL;
    assert_true(is_noted);
}

static struct error *stop_at_tenth(void *ticks, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return ++*(int *)ticks >= 10 ? error_new("stopped") : NULL;
}

/* Each file is so small that it is read in one go. */
TEST(unpacking_can_be_stopped)
{
    const uint32_t unknown_record = 200;

    for (int is_inside = 0; is_inside < 2; is_inside++) {
        struct perf_writer writer = {FORM_PIPE | (is_inside ? FORM_COMPRESSED : 0), two_events, 2};

        for (size_t i = 0; i < MIB; i++)
            end_record(&writer, unknown_record, 0);

        SCOPED(buffer_free) struct buffer file = finish_file(&writer), packed = {0};
        packed.size = ZSTD_compress(buffer_reserve(&packed, MIB), MIB, file.data, file.size, 1);

        const struct buffer *content = is_inside ? &file : &packed;
        int fd = memfd_create("input", MFD_CLOEXEC), ticks = 0;
        require(content->size < 64 * KIB && pwrite(fd, content->data, content->size, 0) > 0);

        struct source *source = NULL;
        assert_fails(import_read(input_from_fd(fd, (struct input_monitor){stop_at_tenth, &ticks}),
                                 "file", &(struct import_options){.search.root_fd = OWN_ROOT},
                                 &source),
                     "stopped");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_samples),
        cmocka_unit_test(a_file_that_is_cut_or_unfinished_gives_what_it_has),
        cmocka_unit_test(a_group_read_through_its_leader_weighs_what_each_event_counted),
        cmocka_unit_test(the_cpus_record_of_calls_is_a_stack),
        cmocka_unit_test(a_chain_that_reached_the_kernels_limit_is_truncated),
        cmocka_unit_test(only_events_with_samples_count_towards_the_limit),
        cmocka_unit_test(a_malformed_sample_is_counted),
        cmocka_unit_test(records_leave_the_queue_in_order_two_rounds_later),
        cmocka_unit_test(damage_does_no_harm),
        cmocka_unit_test(files_past_the_limit_are_not_taken_for_generated_code),
        cmocka_unit_test(unpacking_can_be_stopped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
