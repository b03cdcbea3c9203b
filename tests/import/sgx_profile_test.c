#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>

#include "base/file.h"
#include "export/sgx_profile.h"
#include "import/listing.h"
#include "import/sgx_files.h"
#include "import/stacks_of.h"
#include "support/check.h"

#define ROW "0 0/0 |cpu "
#define MISSING(path) "! no names for " path ": it is not there; --sysroot says where it is\n"

static volatile int sink;

static __attribute__((noinline)) void seal(void)
{
    sink = 1;
}

static __attribute__((noinline)) void unseal(void)
{
    sink = 2;
}

/* In this program's file. */
static uint64_t elf_address_of(void (*function)(void))
{
    struct link_map *self;
    Dl_info info;

    require(dladdr1((void *)function, &info, (void **)&self, RTLD_DL_LINKMAP));
    return (uintptr_t)function - self->l_addr;
}

static struct error *export_text(const char *text, char **out)
{
    AUTO(source) struct source *source = NULL;
    size_t size;

    assert_ok(read_file(text_bytes(text), &source));

    AUTO(query) struct query *query = query_over(source, NULL);
    FILE *stream = open_memstream(out, &size);
    struct error *error = export_sgx_profile(query, stream);
    fclose(stream);
    return error;
}

TEST(an_address_is_named_only_inside_the_code_of_its_object)
{
    AUTO_FREE char *text = xasprintf(
        "counter 0x%" PRIx64 " 7\ncounter 0x%" PRIx64 " 3\ncounter 0x90000000 1\n"
        "counter 0x10 2\nfile 0x10000000 /proc/self/exe\nfile 0x20000000 /proc/self/exe\n",
        0x10000000 + elf_address_of(seal), 0x20000001 + elf_address_of(unseal));

    assert_listing(list_text(text), ROW "7|seal\n" ROW "3|unseal\n" ROW
                                        "1|[unknown]+0x90000000\n" ROW "2|[unknown]+0x10\n");
}

TEST(a_missing_object_reaches_to_the_next)
{
    assert_listing(list_text("file 0x2000 /no such/b 12\ncounter 0x1fff 1\ncounter 0x2000 2\n"
                             "file 0x1000 /no such/a.so\nfile 0x9000 /no such/unused\n"),
                   MISSING("/no such/a.so") MISSING("/no such/b 12") ROW "1|a.so+0xfff\n" ROW
                                                                         "2|b 12+0x0\n");
}

TEST(other_lines_are_counted)
{
    assert_listing(list_text("counter 0x1 1\ncounter 0x1 -1\ncounter 0x10000000000000000 1\n\n"
                             "file 0x5\ncounter 0x2 0\ncounter 0x3 3\ncounter 0x4 4\ncounter 0x"),
                   "! skipped 4 lines without a counter or a file (the first is line 2)\n" ROW
                   "1|[unknown]+0x1\n" ROW "3|[unknown]+0x3\n" ROW "4|[unknown]+0x4\n");
}

TEST(folded_stacks_are_not_taken_for_it)
{
    assert_listing(list_text("counter 0x10 3\nmain;file 4\ncounter 5\n"),
                   "0 0/0 |samples 3|counter 0x10\n0 0/0 |samples 4|main;file\n"
                   "0 0/0 |samples 5|counter\n");
}

TEST(limits_are_enforced)
{
    SCOPED(buffer_free) struct buffer text = {0};

    for (int i = 0; i < MAX_SGX_FILES; i++)
        buffer_printf(&text, "file 0x%x /no such/%d\n", i, i);
    assert_listing(list_text(buffer_text(&text)), "");
    buffer_append_text(&text, "file 0x0 /no such/other\n");
    assert_listing(list_text(buffer_text(&text)), "error: it lists more than 4096 files");
    assert_listing(list_text("counter 0x1 9223372036854775807\ncounter 0x2 1\n"),
                   "error: its weights add up to more than 63 bits can hold");
}

TEST(only_times_are_written)
{
    AUTO_FREE char *written = NULL;

    assert_fails(export_text("main;work 3\n", &written), "the event samples is not one");
}

static void add_random_line(struct random *random, struct buffer *text, uint64_t address,
                            const char *rest, bool is_file)
{
    static const char *const forms[] = {"%s 0x%" PRIx64 " %s\n", "%s\t0X%016" PRIX64 "  %s \r\n",
                                        "  %s 0x%" PRIx64 " %s\n\n"};
    static const char *const keywords[][2] = {{"counter", "COUNTER"}, {"file", "File"}};

    buffer_printf(text, forms[random_below(random, ARRAY_SIZE(forms))],
                  keywords[is_file][random_below(random, 2)], address, rest);
}

TEST(random_profiles_read_back_and_survive_export)
{
    void (*const functions[])(void) = {seal, unseal};
    struct random random = {8};

    for (int round = 0; round < 60; round++) {
        SCOPED(buffer_free) struct buffer text = {0};
        AUTO_FREE char *written = NULL;
        uint64_t totals[2] = {0};

        buffer_append_text(&text, round % 4 ? "" : "\xef\xbb\xbf");
        for (uint64_t copy = 0, copies = 1 + random_below(&random, 4); copy < copies; copy++) {
            uint64_t bias = copy << 61 | random_below(&random, 1ULL << 48) << 12;
            uint64_t counters = 2 + random_below(&random, 9);
            uint64_t place_of_file = random_below(&random, counters);

            for (uint64_t i = 0; i < counters; i++) {
                uint64_t weight = 1 + random_below(&random, 1ULL << 50);
                uint64_t elf_address = elf_address_of(functions[i % 2]) + random_below(&random, 4);
                AUTO_FREE char *number = xasprintf("%" PRIu64, weight);

                totals[i % 2] += weight;
                if (i == place_of_file)
                    add_random_line(&random, &text, bias, "/proc/self/exe", true);
                add_random_line(&random, &text, bias + elf_address, number, false);
            }
        }

        AUTO_FREE char *expected =
            xasprintf("seal %" PRIu64 "\nunseal %" PRIu64 "\n", totals[0], totals[1]);
        assert_listing(stacks_of(buffer_bytes(&text), NULL), expected);
        assert_ok(export_text(buffer_text(&text), &written));
        assert_listing(stacks_of(text_bytes(written), NULL), expected);
    }
}

TEST(damage_is_survived)
{
    assert_survives_damage(
        text_bytes("counter 0x7f0000001234 4000000\nfile 0x7f0000000000 /no/such\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_named_only_inside_the_code_of_its_object),
        cmocka_unit_test(a_missing_object_reaches_to_the_next),
        cmocka_unit_test(other_lines_are_counted),
        cmocka_unit_test(folded_stacks_are_not_taken_for_it),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(only_times_are_written),
        cmocka_unit_test(random_profiles_read_back_and_survive_export),
        cmocka_unit_test(damage_is_survived),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
