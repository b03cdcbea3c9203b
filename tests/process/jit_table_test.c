#include "process/jit_table.h"

#include <inttypes.h>

#include "jitdump.h"
#include "support/check.h"
#include "support/random.h"

static const char *name_at(const struct jit_table *table, uint64_t address, int64_t time_ns)
{
    return jit_table_find(table, address, time_ns) ?: "none";
}

static const char perf_map[] = "\xef\xbb\xbf"
                               "1000 10 after a byte order mark\r\n"
                               "\n"
                               "  \r\n"
                               "0x2000 0X20 LazyCompile:*f a.js:1\n"
                               "\t 00000000ABcd0ff0\t\t2A   across; pages  \n"
                               "3000 10\n"
                               "3000 0 empty\n"
                               "3000 1g not hex\n"
                               "3000 ffffffff too large\n"
                               "10000000000003000 10 too many digits\n"
                               "fffffffffffffff8 10 wraps\n"
                               "4000 10 unfinished";

TEST(a_perf_map_reads_the_same_wherever_it_is_split)
{
    struct bytes text = text_bytes(perf_map);

    for (size_t split = 0; split <= text.size; split++) {
        SCOPED(jit_table_free) struct jit_table table = {0};
        size_t done = jit_table_add_perf_map(&table, (struct bytes){text.data, split}, 0);

        done += jit_table_add_perf_map(&table, text_bytes(perf_map + done), 0);
        assert_string_equal(perf_map + done, "4000 10 unfinished");
        assert_int_equal(table.entries.count, 3);
        assert_string_equal(name_at(&table, 0xfff, 0), "none");
        assert_string_equal(name_at(&table, 0x1000, 0), "after a byte order mark");
        assert_string_equal(name_at(&table, 0x1010, 0), "none");
        assert_string_equal(name_at(&table, 0x201f, 0), "LazyCompile:*f a.js:1");
        assert_string_equal(name_at(&table, 0xabcd1019, 0), "across; pages");
    }
}

static void compare_with_plain_search(uint64_t range)
{
    SCOPED(jit_table_free) struct jit_table table = {0};
    struct random random = {1};
    uint64_t starts[300], sizes[300];

    for (int i = 0; i < 300; i++) {
        starts[i] = random_below(&random, range);
        sizes[i] = 1 + random_below(&random, range / 10 >> random_below(&random, 12));

        AUTO_FREE char *line = xasprintf("%" PRIx64 " %" PRIx64 " %d\n", starts[i], sizes[i], i);
        jit_table_add_perf_map(&table, text_bytes(line), 2 * i);
    }
    for (int round = 0; round < 20000; round++) {
        uint64_t near = random_below(&random, 300);
        uint64_t address = starts[near] - 1 + random_below(&random, 2 * sizes[near]);
        int64_t time_ns = (int64_t)random_below(&random, 610) - 5;
        const char *name = jit_table_find(&table, address, time_ns);
        int expected = -1;

        for (int i = 0; i < 300; i++)
            if (address - starts[i] < sizes[i] && (2 * i <= time_ns || expected < 0))
                expected = i;
        assert_int_equal(name ? strtol(name, NULL, 10) : -1, expected);
    }
}

TEST(reused_addresses_are_named_as_a_plain_search_names_them)
{
    compare_with_plain_search(100000);
    compare_with_plain_search(10 * MIB);
    compare_with_plain_search(640 * MIB);
}

TEST(memory_follows_the_number_of_entries_and_not_their_size)
{
    for (uint64_t size = 1; size <= 64 * MIB; size *= 2) {
        SCOPED(jit_table_free) struct jit_table table = {0};
        AUTO_FREE char *line = xasprintf("ffffff %" PRIx64 " f\n", size);

        for (int i = 0; i < 1000; i++)
            jit_table_add_perf_map(&table, text_bytes(line), 0);
        assert_in_range(table.bytes, 1, 1000 * 100);
        assert_int_equal(table.dropped, 0);
        assert_string_equal(name_at(&table, 0xffffff + size - 1, 0), "f");
    }
}

static struct buffer sample_dump(void)
{
    struct buffer dump = {0};

    jitdump_header(&dump, 0);
    jitdump_load(&dump, 10, 0x1000, 2000, "first");
    jitdump_record(&dump, 2, 8, 15); /* line numbers */
    buffer_append(&dump, "12345678", 8);
    jitdump_move(&dump, 20, 0x1000, 0x9000, 2000);
    jitdump_load(&dump, 30, 0x1000, 16, "second");
    return dump;
}

TEST(a_jitdump_reads_the_same_wherever_it_is_split)
{
    SCOPED(buffer_free) struct buffer dump = sample_dump();

    for (size_t split = 0; split <= dump.size; split++) {
        SCOPED(jit_table_free) struct jit_table table = {0};
        size_t done = jit_table_add_jitdump(&table, (struct bytes){dump.data, split}, true);

        require(done <= dump.size);
        done += jit_table_add_jitdump(&table, (struct bytes){dump.data + done, dump.size - done},
                                      !done);
        assert_int_equal(done, dump.size);
        assert_int_equal(table.entries.count, 3);
        assert_string_equal(name_at(&table, 0x1000, 29), "first");
        assert_string_equal(name_at(&table, 0x1000, 30), "second");
        assert_string_equal(name_at(&table, 0x9000 + 1999, 30), "first");
    }
}

TEST(what_is_not_a_jitdump_is_refused)
{
    SCOPED(jit_table_free) struct jit_table table = {0};
    SCOPED(buffer_free) struct buffer dump = {0};

    assert_int_equal(jit_table_add_jitdump(&table, text_bytes(perf_map), true), SIZE_MAX);
    jitdump_header(&dump, 1); /* its times are the TSC's */
    assert_int_equal(jit_table_add_jitdump(&table, buffer_bytes(&dump), true), SIZE_MAX);
    memset(dump.data, 0, dump.size);
    assert_int_equal(jit_table_add_jitdump(&table, buffer_bytes(&dump), false), SIZE_MAX);
}

TEST(searches_for_code_that_has_moved_are_limited)
{
    SCOPED(jit_table_free) struct jit_table table = {0};
    SCOPED(buffer_free) struct buffer dump = {0};

    for (int i = 0; i < 4096; i++)
        jitdump_load(&dump, i, 0x1000, 1, "crowd");
    for (int i = 0; i < 20000; i++)
        jitdump_move(&dump, i, 0x1800, 0x9000, 1);
    assert_int_equal(jit_table_add_jitdump(&table, buffer_bytes(&dump), false), dump.size);
    assert_in_range(table.dropped, 1, 10000);
}

TEST(tables_have_a_limit_each_and_one_between_them)
{
    struct jit_table tables[32] = {0};
    size_t shared_bytes = 0;

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        tables[i].shared_bytes = &shared_bytes;
        for (int line = 0; !tables[i].dropped; line++) {
            /* The first runs out of links, and the others of room for names. */
            AUTO_FREE char *text = xasprintf("1fff 4000 %0*d\n", i ? 1000 : 1, line);

            require(line < (i ? 30000 : 300000));
            jit_table_add_perf_map(&tables[i], text_bytes(text), 0);
        }
    }
    assert_in_range(shared_bytes, MAX_SHARED_JIT_BYTES, MAX_SHARED_JIT_BYTES + 64 * MIB);
    assert_int_equal(tables[ARRAY_SIZE(tables) - 1].entries.count, 0);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        jit_table_free(&tables[i]);
    assert_int_equal(shared_bytes, 0);
}

TEST(damage_is_survived)
{
    struct random random = {2};

    for (int round = 0; round < 3000; round++) {
        SCOPED(jit_table_free) struct jit_table table = {0};
        SCOPED(buffer_free) struct buffer dump = sample_dump();
        AUTO_FREE uint8_t *map = xmemdup(perf_map, sizeof(perf_map));

        random_damage(&random, dump.data, 100, round % 4);
        random_damage(&random, dump.data + dump.size - 160, 160, round % 3);
        random_damage(&random, map, sizeof(perf_map), 8);
        jit_table_add_jitdump(&table, buffer_bytes(&dump), true);
        size_t done = jit_table_add_perf_map(&table, (struct bytes){map, sizeof(perf_map)}, 0);
        assert_null(memchr(map + done, '\n', sizeof(perf_map) - done));
        vector_for_each (entry, &table.entries)
            assert_non_null(jit_table_find(&table, entry->start + entry->size - 1, 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_map_reads_the_same_wherever_it_is_split),
        cmocka_unit_test(reused_addresses_are_named_as_a_plain_search_names_them),
        cmocka_unit_test(memory_follows_the_number_of_entries_and_not_their_size),
        cmocka_unit_test(a_jitdump_reads_the_same_wherever_it_is_split),
        cmocka_unit_test(what_is_not_a_jitdump_is_refused),
        cmocka_unit_test(searches_for_code_that_has_moved_are_limited),
        cmocka_unit_test(tables_have_a_limit_each_and_one_between_them),
        cmocka_unit_test(damage_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
