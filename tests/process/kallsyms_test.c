#include "process/kallsyms.h"

#include "support/check.h"
#include "support/random.h"

#define TEXT 0xffffffff81000000
#define MODULES 0xffffffffc0000000

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "0000000000001000 A cpu_debug_store\n"
                              "ffffffff81000000 T _text\n"
                              "ffffffff81000000 T startup_64\n"
                              "ffffffff810000f0 T __pfx_schedule\n"
                              "ffffffff81000100 T __sched_text_start\n"
                              "ffffffff81000100 t __schedule_alias\n"
                              "ffffffff81000100 T schedule\n"
                              "ffffffff81000200 W weak\n"
                              "ffffffff81100000 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffffc0000200 d ext4_data\t[ext4]\n"
                              "ffffffffc0000100 t ext4_read\t[ext4]\n"
                              "ffffffffc0000000 T ext4_init\t[ext4]\n"
                              "ffffffffc0100000 t bpf_prog_1\t[bpf]\n";

static void read_split(struct kallsyms *table, const void *text, size_t size, size_t split)
{
    size_t done = kallsyms_add_lines(table, (struct bytes){text, split});

    kallsyms_add_lines(table, (struct bytes){(const uint8_t *)text + done, size - done});
    kallsyms_sort(table);
}

static void assert_symbol(const struct kallsyms *table, uint64_t address, const char *name,
                          const char *module)
{
    struct kernel_symbol symbol;

    require(kallsyms_find(table, address, &symbol));
    assert_string_equal(symbol.name, name);
    assert_string_equal(symbol.module, module);
}

TEST(the_listing_reads_the_same_wherever_it_is_split)
{
    static const uint64_t nameless[] = {0x1000,          TEXT - 1,        TEXT + MIB,
                                        TEXT + 16 * MIB, MODULES + 0x200, MODULES + 2 * MIB};

    for (size_t split = 0; split < sizeof(listing); split++) {
        SCOPED(kallsyms_free) struct kallsyms table = {0};

        read_split(&table, listing, sizeof(listing) - 1, split);
        assert_symbol(&table, TEXT + 0xff, "startup_64", "");
        assert_symbol(&table, TEXT + 0x100, "schedule", "");
        assert_symbol(&table, TEXT + MIB - 1, "weak", "");
        assert_symbol(&table, MODULES + 0xff, "ext4_init", "ext4");
        assert_symbol(&table, MODULES + 0x1ff, "ext4_read", "ext4");
        assert_symbol(&table, MODULES + MIB + 1, "bpf_prog_1", "bpf");
        for (size_t i = 0; i < ARRAY_SIZE(nameless); i++)
            assert_false(kallsyms_find(&table, nameless[i], &(struct kernel_symbol){0}));
        assert_int_equal(table.text_start, TEXT);
        assert_true(kallsyms_is_core(&table, TEXT));
        assert_false(kallsyms_is_core(&table, MODULES));
    }
}

TEST(hidden_addresses_leave_the_table_empty)
{
    static const char hidden[] = "0000000000000000 T _text\n0000000000000000 t f\t[ext4]\n";
    SCOPED(kallsyms_free) struct kallsyms table = {0};

    read_split(&table, hidden, sizeof(hidden) - 1, 0);
    assert_int_equal(table.entries.count, 0);
    assert_false(kallsyms_is_core(&table, 0));
    assert_false(kallsyms_find(&table, 0, &(struct kernel_symbol){0}));
}

TEST(a_damaged_listing_still_gives_a_sorted_table)
{
    struct random random = {1};

    for (int round = 0; round < 5000; round++) {
        SCOPED(kallsyms_free) struct kallsyms table = {0};
        AUTO_FREE uint8_t *text = xmemdup(listing, sizeof(listing) - 1);

        random_damage(&random, text, sizeof(listing) - 1, 1 + round % 16);
        text[random_below(&random, sizeof(listing) - 1)] = round % 2 ? '\n' : '\t';
        read_split(&table, text, sizeof(listing) - 1, 0);
        vector_for_each (entry, &table.entries) {
            struct kernel_symbol symbol;

            assert_true(entry == table.entries.items || entry[-1].address < entry->address);
            assert_int_equal(kallsyms_find(&table, entry->address, &symbol), entry->name != 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_listing_reads_the_same_wherever_it_is_split),
        cmocka_unit_test(hidden_addresses_leave_the_table_empty),
        cmocka_unit_test(a_damaged_listing_still_gives_a_sorted_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
