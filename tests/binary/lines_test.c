#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/vector.h"
#include "binary/lines.h"
#include "binary/symbols.h"
#include "fixture.h"

#define C_FUNCTIONS "(main|hidden|accumulate|record|complain)(\\..*)?"

struct addresses {
    VECTOR(uint64_t) list;
};

/* Every byte of the functions whose symbols match. */
static struct addresses addresses_in(const char *fixture, const char *pattern)
{
    AUTO_FREE char *listing = output_of("nm -S %s | grep -E ' [Tt] %s$'", fixture, pattern);
    struct addresses addresses = {0};

    for (char *line, *rest = listing; (line = next_line(&rest));) {
        uint64_t start, size;

        require(sscanf(line, "%" SCNx64 " %" SCNx64, &start, &size) == 2);
        for (uint64_t i = 0; i < size; i++)
            vector_push(&addresses.list, start + i);
    }
    return addresses;
}

/* In the form of "addr2line -aif". */
static char *describe(struct binary *binary, struct binary *debug_file,
                      const struct debug_search *search, const char *fixture, const char *pattern)
{
    AUTO(lines) struct lines *lines = lines_open(binary, debug_file, search);
    AUTO_FREE struct addresses addresses = addresses_in(fixture, pattern);
    struct buffer text = {0};

    require(lines);
    vector_for_each (address, &addresses.list) {
        struct source_location chain[MAX_INLINE_DEPTH];

        buffer_printf(&text, "0x%016" PRIx64 "\n", *address);
        for (size_t i = lines_find(lines, *address, chain); i--;)
            buffer_printf(&text, "%s\n%s:%u\n", chain[i].function ?: "??", chain[i].file ?: "??",
                          chain[i].line);
    }
    return buffer_text(&text);
}

static char *describe_by_addr2line(const char *fixture)
{
    AUTO_FREE struct addresses addresses = addresses_in(fixture, C_FUNCTIONS);
    SCOPED(buffer_free) struct buffer arguments = {0};

    vector_for_each (address, &addresses.list)
        buffer_printf(&arguments, " %" PRIx64, *address);
    return output_of("addr2line -aife %s %s | sed 's/ (discriminator.*//; s/:?$/:0/'", fixture,
                     buffer_text(&arguments));
}

static void check(struct binary *binary, struct binary *debug_file,
                  const struct debug_search *search, const char *reference)
{
    AUTO_FREE char *expected = describe_by_addr2line(reference);
    AUTO_FREE char *found = describe(binary, debug_file, search, reference, C_FUNCTIONS);
    size_t same = 0;

    assert_non_null(strstr(expected, "\ninner\n"));
    while (found[same] && found[same] == expected[same])
        same++;
    if (found[same] != expected[same]) {
        same -= MIN(same, 100);
        fail_msg("%s:\n%.300s\nis not\n%.300s", binary_path(binary ?: debug_file), found + same,
                 expected + same);
    }
}

/* The second of a pair has the same code, and a form of DWARF that addr2line can read. */
TEST(every_form_of_dwarf_agrees_with_addr2line)
{
    static const char *const pairs[][2] = {
        {"gcc-dwarf4", "gcc-dwarf4"},     {"gcc-dwarf4-split", "gcc-dwarf4"},
        {"gcc-dwarf5", "gcc-dwarf5"},     {"gcc-dwarf5-split", "gcc-dwarf5"},
        {"clang-dwarf4", "clang-dwarf4"}, {"clang-dwarf4-split", "clang-dwarf4"},
        {"clang-dwarf5", "clang-dwarf4"}, {"clang-dwarf5-split", "clang-dwarf4"},
        {"zlib", "gcc-dwarf5"},           {"zlib-gnu", "gcc-dwarf5"},
        {"zstd", "gcc-dwarf5"},           {"lto-dwarf4", "lto-dwarf4"},
        {"lto-dwarf5", "lto-dwarf4"},     {"mixed", "mixed"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        AUTO(binary) struct binary *binary = open_fixture(pairs[i][0]);

        check(binary, NULL, NO_SEARCH, pairs[i][1]);
    }
}

TEST(debug_file_serves_with_or_without_its_binary)
{
    AUTO(binary) struct binary *binary = open_fixture("separate");
    AUTO(binary) struct binary *debug_file = open_fixture("separate.debug");

    assert_null(lines_open(binary, NULL, NO_SEARCH));
    assert_null(lines_open(NULL, NULL, NO_SEARCH));
    check(binary, debug_file, NO_SEARCH, "gcc-dwarf5");
    check(NULL, debug_file, NO_SEARCH, "gcc-dwarf5");
}

TEST(address_outside_every_unit_is_not_described)
{
    AUTO(binary) struct binary *binary = open_fixture("gcc-dwarf5");
    AUTO(lines) struct lines *lines = lines_open(binary, NULL, NO_SEARCH);
    struct source_location chain[MAX_INLINE_DEPTH];

    assert_int_equal(lines_find(lines, binary_entry(binary), chain), 0);
    assert_int_equal(lines_find(lines, 0, chain), 0);
    assert_int_equal(lines_find(lines, UINT64_MAX, chain), 0);
}

SCRATCH_TEST(shared_file_is_found_under_a_root_or_in_a_directory)
{
    AUTO_FREE char *path = xasprintf("%s/program", scratch);
    AUTO_FREE char *directory = xasprintf("%s/usr/lib/debug", scratch);
    AUTO_CLOSE int root_fd = open(scratch, O_PATH);

    run("cp dwz %s && install -D dwz-shared %s/.dwz/perch-test/dwz-shared", path, directory);
    AUTO(binary) struct binary *binary = open_path(path, BINARY_MAPPED);
    check(binary, NULL, &(struct debug_search){root_fd}, "gcc-dwarf5");
    check(binary, NULL, &(struct debug_search){OWN_ROOT, (const char *[]){directory, NULL}},
          "gcc-dwarf5");

    AUTO_FREE char *without = describe(binary, NULL, NO_SEARCH, "dwz", C_FUNCTIONS);
    assert_null(strstr(without, "\ninner\n"));
    assert_non_null(strstr(without, "/inlined.h:"));
}

/* The compilation directory of this one does not exist, so only a search finds its .dwo files. */
SCRATCH_TEST(split_unit_is_found_in_a_directory_and_a_wrong_one_is_not_used)
{
    AUTO_FREE char *path = xasprintf("%s/program", scratch);
    const struct debug_search search = {OWN_ROOT, (const char *[]){FIXTURES_DIR, NULL}};

    run("cp moved-split %s && cp gcc-dwarf5-split-2.dwo %s/moved-split-1.dwo && "
        "mkfifo %s/moved-split-2.dwo",
        path, scratch, scratch);
    AUTO(binary) struct binary *binary = open_path(path, BINARY_MAPPED);
    AUTO_FREE char *without = describe(binary, NULL, NO_SEARCH, "moved-split", C_FUNCTIONS);
    assert_null(strstr(without, "\ninner\n"));
    assert_non_null(strstr(without, "/inlined.h:"));
    check(binary, NULL, &search, "gcc-dwarf5");
}

static void assert_has_function(const char *description, const char *function)
{
    AUTO_FREE char *line = xasprintf("\n%s\n", function);

    if (!strstr(description, line))
        fail_msg("no %s in%s", function, description);
}

static void check_cpp(const char *fixture, const char *lambda)
{
    AUTO(binary) struct binary *binary = open_fixture(fixture);
    AUTO(symbols) struct symbols *symbols = symbols_load(binary, NULL);
    AUTO_FREE char *inlined = describe(binary, NULL, NO_SEARCH, fixture, "_Z3runv");
    AUTO_FREE char *local = describe(binary, NULL, NO_SEARCH, fixture, "_ZZ3runv.*");
    AUTO_FREE char *listing = output_of("nm %s | grep -E ' [TtW] (_ZN4shop|plain)'", fixture);
    size_t count = 0;

    for (char *line, *rest = listing; (line = next_line(&rest));) {
        struct symbol symbol;

        require(symbols_find(symbols, strtoull(line, NULL, 16), &symbol));
        assert_has_function(inlined, symbol.name);
        count++;
    }
    assert_int_equal(count, 5);
    assert_has_function(inlined, "shop::(anonymous namespace)::Till::open");
    assert_has_function(inlined, "shop::Basket<long>::Basket");
    assert_has_function(inlined, lambda);
    assert_has_function(local, "run()::Local::work");
}

TEST(inlined_cpp_functions_are_named_as_their_symbols_are)
{
    check_cpp("gcc-cpp", "shop::restock::{lambda}::operator()");
    check_cpp("clang-cpp", "shop::restock()::{lambda()#1}::operator()");
}

TEST(rust_names_have_their_paths_and_no_hashes)
{
    need_fixture("rust", "Rust");
    AUTO(binary) struct binary *binary = open_fixture("rust");
    AUTO_FREE char *found = describe(binary, NULL, NO_SEARCH, "rust", ".*checkout.*");

    assert_has_function(found, "program::shop::checkout");
    assert_non_null(strstr(found, "::add\n" TESTS_DIR "/binary/fixtures/program.rs:10\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_dwarf_agrees_with_addr2line),
        cmocka_unit_test(debug_file_serves_with_or_without_its_binary),
        cmocka_unit_test(address_outside_every_unit_is_not_described),
        scratch_test(shared_file_is_found_under_a_root_or_in_a_directory),
        scratch_test(split_unit_is_found_in_a_directory_and_a_wrong_one_is_not_used),
        cmocka_unit_test(inlined_cpp_functions_are_named_as_their_symbols_are),
        cmocka_unit_test(rust_names_have_their_paths_and_no_hashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
