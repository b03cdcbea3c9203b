/* Damaged files must not crash, hang or leak, and exercise() checks every answer's contract. */
#include "binary/headers.h"
#include "exercise.h"
#include "fixture.h"
#include "support/random.h"
#include "synthetic.h"

/* Most of a small file is padding, so aim at its headers and at sections' contents. */
static struct bytes pick_target(struct random *random, const struct binary *original)
{
    const struct headers *headers = binary_headers(original);
    struct bytes file = binary_bytes(original);
    size_t table_size = MIN(file.size, headers->sections.count * sizeof(Elf64_Shdr));

    switch (random_below(random, 8)) {
    case 0:
        return (struct bytes){file.data, KIB};
    case 1:
        return (struct bytes){file.data + file.size - table_size, table_size};
    default:
        return headers->sections.items[random_below(random, headers->sections.count)].bytes;
    }
}

static void damage_fixture(const char *name, int rounds)
{
    AUTO(binary) struct binary *original = open_fixture(name);
    struct bytes file = binary_bytes(original);
    uint64_t start = headers_code_start(binary_headers(original));
    size_t intact = exercise(original, start, KIB), changed = 0;
    struct random random = {3};

    for (int round = 0; round < rounds; round++) {
        AUTO_FREE uint8_t *copy = xmemdup(file.data, file.size);
        size_t size = round % 16 ? file.size : random_below(&random, file.size);
        AUTO(binary) struct binary *binary = NULL;

        for (int i = 0; i < 4; i++) {
            struct bytes target = pick_target(&random, original);

            if (target.size)
                random_damage(&random, copy + (target.data - file.data), target.size, 4);
        }
        if (succeeded(
                binary_open_memory((struct bytes){copy, size}, binary_path(original), &binary)))
            changed += exercise(binary, start, KIB) != intact;
    }
    /* Otherwise the damage missed everything that matters, or ruined every file. */
    assert_in_range(changed, 1, rounds * 3 / 4);
}

TEST(damaged_elf_files)
{
    static const char *const names[] = {"bfd-ibt",      "shapes-32",       "shapes-gnu", "mini",
                                        "gcc-dwarf4",   "gcc-cpp",         "zlib",       "dwz",
                                        "clang-dwarf5", "gcc-dwarf5-split"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        damage_fixture(names[i], 500);
}

TEST(damaged_go_programs)
{
    need_fixture("go-lld", "Go");
    damage_fixture("go-lld", 50);
}

TEST(damaged_go_tables)
{
    struct random random = {4};
    size_t still_named = 0;

    for (int round = 0; round < 6000; round++) {
        SCOPED(buffer_free) struct buffer table = synthetic_go_table(16 + 2 * (round % 3));

        random_damage(&random, table.data, table.size, 2);
        AUTO(binary)
        struct binary *binary = binary_with_section(".gopclntab", 0, buffer_bytes(&table));
        still_named += exercise(binary, SYNTHETIC_GO_TEXT - 16, 128) > 0;
    }
    assert_in_range(still_named, 1, 5999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_elf_files),
        cmocka_unit_test(damaged_go_programs),
        cmocka_unit_test(damaged_go_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
