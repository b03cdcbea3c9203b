#include <dirent.h>

#include "snapshot/folder.h"
#include "snapshot/specimen.h"
#include "support/random.h"
#include "support/scratch.h"

struct outcome {
    size_t complete;
    size_t incomplete;
    uint64_t memory_bytes; /* of the last */
};

static void count(void *context, const struct snapshot_report *report)
{
    struct outcome *outcome = context;

    ++*(report->ending->failure ? &outcome->incomplete : &outcome->complete);
    outcome->memory_bytes = report->memory_bytes;
}

/* Feeds the stream in pieces of random size, and then ends the connection. */
static struct error *receive_into(struct snapshot_sink *sink, struct bytes stream,
                                  struct outcome *out)
{
    AUTO(snapshot_sink) struct snapshot_sink *owned = sink;
    SCOPED(receiver_free)
    struct receiver receiver = {SPECIMEN_TOKEN, &(trigger_list){0}, sink, {count, out}};
    struct random random = {stream.size};

    *out = (struct outcome){0};
    for (struct cursor in = cursor_over(stream); in.left;) {
        size_t size = 1 + random_below(&random, random_below(&random, 2) ? 9 : 3000);

        TRY(receiver_feed(&receiver, cursor_bytes(&in, MIN(size, in.left))));
    }
    return receiver_abandon(&receiver, "the stream ended");
}

static struct error *receive(const struct buffer *stream, struct outcome *out)
{
    return receive_into(memory_sink_new(), buffer_bytes(stream), out);
}

static struct buffer conversation(void)
{
    struct buffer stream = {0};

    append_hello(&stream, SPECIMEN_TOKEN);
    append_snapshot(&stream);
    return stream;
}

static size_t count_entries(const char *path)
{
    DIR *directory = opendir(path);
    size_t entries = 0;

    require(directory);
    while (readdir(directory))
        entries++;
    closedir(directory);
    return entries - 2;
}

TEST(a_sender_names_no_file)
{
    SCOPED(buffer_free) struct buffer stream = conversation();
    struct outcome outcome;

    append_snapshot(&stream);
    assert_ok(receive_into(folder_sink_new("deep/down"), buffer_bytes(&stream), &outcome));
    assert_int_equal(outcome.complete, 2);
    assert_int_equal(count_entries("."), 1);
    assert_int_equal(count_entries("deep"), 1);
    assert_int_equal(count_entries("deep/down"), 2);
    assert_int_equal(count_entries("deep/down/0002"), 4);

    SCOPED(buffer_free) struct buffer xml = read_file("deep/down/0002/cpu.xml");
    assert_non_null(strstr(buffer_text(&xml), "<trigger>../../&#60;trigger&#62;</trigger>"));
    assert_non_null(strstr(buffer_text(&xml), "<reg name=\"RIP\">0x0000000000001234</reg>"));
    assert_non_null(strstr(buffer_text(&xml), "<reg name=\"ZMM31\">"));
}

TEST(only_the_token_admits)
{
    static const char *const tokens[] = {"", "s", "secre", "secrets", "Secret", "secretsecret"};
    struct outcome outcome;

    for (size_t i = 0; i < ARRAY_SIZE(tokens); i++) {
        SCOPED(buffer_free) struct buffer stream = {0};

        append_hello(&stream, tokens[i]);
        append_snapshot(&stream);
        assert_fails(receive(&stream, &outcome), "token");
        assert_int_equal(outcome.complete + outcome.incomplete, 0);
    }

    SCOPED(buffer_free) struct buffer stream = {0};
    greeting_append(&stream);
    append_end(&stream);
    assert_fails(receive(&stream, &outcome), "out of turn");
}

TEST(memory_must_lie_in_its_region_and_that_in_an_area)
{
    static const struct {
        uint64_t start, size, address;
    } cases[] = {
        {SPECIMEN_START - PAGE_BYTES, PAGE_BYTES, SPECIMEN_START - PAGE_BYTES},
        {SPECIMEN_START, (SPECIMEN_PAGES + 1) * PAGE_BYTES, SPECIMEN_START},
        {SPECIMEN_START, -PAGE_BYTES, SPECIMEN_START},
        {SPECIMEN_START, PAGE_BYTES, SPECIMEN_START + PAGE_BYTES},
        {SPECIMEN_START, PAGE_BYTES, SPECIMEN_START - PAGE_BYTES},
        {SPECIMEN_START, PAGE_BYTES, -PAGE_BYTES},
        {SPECIMEN_START, 2 * PAGE_BYTES, SPECIMEN_START + 1},
    };
    SCOPED(process_state_free) struct process_state process = specimen_state(SPECIMEN_PAGES);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(buffer_free) struct buffer stream = {0};
        struct outcome outcome;

        append_hello(&stream, SPECIMEN_TOKEN);
        append_state(&stream, &process);
        append_region(&stream, cases[i].start, cases[i].size);
        append_page(&stream, cases[i].address, 1);
        assert_fails(receive(&stream, &outcome), "out of place");
        assert_int_equal(outcome.incomplete, 1);
    }
}

TEST(every_prefix_keeps_what_it_holds)
{
    SCOPED(buffer_free) struct buffer stream = conversation();
    struct outcome outcome, before = {0};

    for (size_t size = 0; size < stream.size; size += size < 64 || size > 3200 ? 1 : 97) {
        assert_ok(receive_into(memory_sink_new(), (struct bytes){stream.data, size}, &outcome));
        assert_int_equal(outcome.complete, 0);
        assert_true(outcome.memory_bytes >= before.memory_bytes);
        before = outcome;
    }
    assert_int_equal(before.incomplete, 1);
    assert_int_equal(before.memory_bytes, SPECIMEN_PAGES * PAGE_BYTES);
}

TEST(damage_never_passes_for_a_whole_snapshot)
{
    SCOPED(buffer_free) struct buffer stream = conversation();
    struct random random = {1};
    struct outcome outcome;

    for (int round = 0; round < 1000; round++) {
        uint8_t *byte = &stream.data[random_below(&random, stream.size)];
        uint8_t flip = 1 << random_below(&random, 8);

        *byte ^= flip;
        error_free(receive(&stream, &outcome));
        assert_int_equal(outcome.complete, 0);
        *byte ^= flip;
    }
}

TEST(damage_behind_good_checksums_is_survived)
{
    SCOPED(buffer_free) struct buffer original = conversation();
    struct random random = {2};
    size_t refused = 0, accepted = 0;

    for (int round = 0; round < 2000; round++) {
        AUTO_FREE uint8_t *copy = xmemdup(original.data, original.size);
        /* The middle is all registers, in which any value is good. */
        size_t start = round % 2 ? GREETING_BYTES : original.size - 400;
        struct outcome outcome;

        random_damage(&random, copy + start, 400, 1 + round % 3);
        reseal(copy + GREETING_BYTES, original.size - GREETING_BYTES);
        refused += !succeeded(
            receive_into(memory_sink_new(), (struct bytes){copy, original.size}, &outcome));
        accepted += outcome.complete;
    }
    assert_true(refused > 200 && accepted > 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_sender_names_no_file),
        cmocka_unit_test(only_the_token_admits),
        cmocka_unit_test(memory_must_lie_in_its_region_and_that_in_an_area),
        cmocka_unit_test(every_prefix_keeps_what_it_holds),
        cmocka_unit_test(damage_never_passes_for_a_whole_snapshot),
        cmocka_unit_test(damage_behind_good_checksums_is_survived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
