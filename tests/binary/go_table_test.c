#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "binary/go_table.h"
#include "binary/lines.h"
#include "binary/symbols.h"
#include "fixture.h"
#include "synthetic.h"

static const char *const programs[] = {"go", "go-pie", "go-bfd", "go-lld"};

static struct binary *open_stripped(const char *fixture, const char *scratch)
{
    AUTO_FREE char *path = xasprintf("%s/%s", scratch, fixture);

    run("strip -o %s %s", path, fixture);
    return open_path(path, BINARY_MAPPED);
}

SCRATCH_TEST(stripped_programs_have_the_functions_that_nm_listed)
{
    need_fixture("go", "Go");
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        AUTO(binary) struct binary *binary = open_stripped(programs[i], scratch);
        AUTO(symbols) struct symbols *symbols = symbols_load(binary, NULL);
        AUTO_FREE char *listing = output_of(
            "nm -S %s | grep -E '^\\w+ \\w+ [Tt] (main\\.|runtime\\.gc)[A-Za-z]+$'", programs[i]);

        for (char *line, *rest = listing; (line = next_line(&rest));) {
            uint64_t address, size;
            struct symbol symbol;

            require(sscanf(line, "%" SCNx64 " %" SCNx64, &address, &size) == 2);
            require(symbols_find(symbols, address + size - 1, &symbol));
            assert_string_equal(symbol.name, strrchr(line, ' ') + 1);
            assert_int_equal(symbol.elf_address, address);
            assert_int_equal(symbol.size, size);
        }
    }
}

SCRATCH_TEST(inlined_calls_are_those_that_the_runtime_reports)
{
    need_fixture("go", "Go");
    for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
        AUTO(binary) struct binary *binary = open_stripped(programs[i], scratch);
        AUTO(lines) struct lines *lines = lines_open(binary, NULL, NO_SEARCH);
        AUTO_FREE char *expected = output_of("./%s 2>&1", programs[i]);
        uint64_t offset = strtoull(expected, NULL, 10);
        SCOPED(buffer_free) struct buffer found = {0};
        struct source_location chain[MAX_INLINE_DEPTH];

        require(lines);
        size_t depth = lines_find(lines, address_of(programs[i], "main.work") + offset - 1, chain);
        assert_int_equal(depth, 3);
        buffer_printf(&found, "%" PRIu64 "\n", offset);
        while (depth--)
            buffer_printf(&found, "%s %s %u\n", chain[depth].function, chain[depth].file,
                          chain[depth].line);
        assert_string_equal(buffer_text(&found), expected);
    }
}

TEST(frame_sizes_agree_with_debug_frame)
{
    need_fixture("go", "Go");
    AUTO(binary) struct binary *binary = open_fixture("go");
    AUTO(go_table) struct go_table *table = go_table_open(binary);
    AUTO_CLOSE int fd = open(binary_path(binary), O_RDONLY);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    struct section text;
    size_t compared = 0;

    require(table && dwarf && binary_section(binary, ".text", &text));
    for (uint64_t offset = 0; offset < text.bytes.size; offset += 37) {
        AUTO_FREE Dwarf_Frame *frame = NULL;
        Dwarf_Op *rule;
        size_t rule_length;
        uint32_t size;

        if (!go_table_frame_size(table, text.elf_address + offset, &size))
            continue;
        require(dwarf_cfi_addrframe(dwarf_getcfi(dwarf), text.elf_address + offset, &frame) == 0);
        require(dwarf_frame_cfa(frame, &rule, &rule_length) == 0);
        assert_int_equal(size + sizeof(uint64_t), rule->number2);
        compared++;
    }
    assert_true(compared > text.bytes.size / 37 * 8 / 10);
    dwarf_end(dwarf);
}

static struct go_function function_named(const struct go_table *table, const char *name)
{
    struct go_function function;

    require(go_table_function(table, address_of("go", name), &function));
    return function;
}

TEST(flags_mark_where_stacks_begin_and_switch)
{
    need_fixture("go", "Go");
    AUTO(binary) struct binary *binary = open_fixture("go");
    AUTO(go_table) struct go_table *table = go_table_open(binary);

    assert_true(function_named(table, "runtime.goexit.abi0").outermost);
    assert_true(function_named(table, "runtime.mstart.abi0").outermost);
    assert_true(function_named(table, "runtime.systemstack.abi0").switches_stack);
    assert_false(function_named(table, "main.work").outermost);
    assert_false(function_named(table, "main.work").switches_stack);
}

static void check_format(int minor)
{
    SCOPED(buffer_free) struct buffer bytes = synthetic_go_table(minor);
    AUTO(binary) struct binary *binary = binary_with_section(".gopclntab", 0, buffer_bytes(&bytes));
    AUTO(go_table) struct go_table *table = go_table_open(binary);
    struct go_function function;
    struct go_location location;
    uint32_t size;

    require(table && go_table_function(table, SYNTHETIC_GO_TEXT + 31, &function));
    assert_string_equal(function.name, "main.only");
    assert_int_equal(function.size, 32);
    assert_true(function.switches_stack && !function.outermost);
    assert_false(go_table_function(table, SYNTHETIC_GO_TEXT - 1, &function));
    assert_false(go_table_function(table, SYNTHETIC_GO_TEXT + 32, &function));

    assert_true(go_table_frame_size(table, SYNTHETIC_GO_TEXT + 3, &size) && size == 0);
    assert_true(go_table_frame_size(table, SYNTHETIC_GO_TEXT + 4, &size) && size == 24);
    require(go_table_locations(table, SYNTHETIC_GO_TEXT + 4, &location, 1) == 1);
    assert_string_equal(location.file, "/src/only.go");
    assert_int_equal(location.line, 12);
}

TEST(each_format_is_read)
{
    check_format(16);
    check_format(18);
    check_format(20);
}

TEST(c_program_has_no_table)
{
    AUTO(binary) struct binary *binary = open_fixture("bfd-pie");

    assert_null(go_table_open(binary));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(stripped_programs_have_the_functions_that_nm_listed),
        scratch_test(inlined_calls_are_those_that_the_runtime_reports),
        cmocka_unit_test(frame_sizes_agree_with_debug_frame),
        cmocka_unit_test(flags_mark_where_stacks_begin_and_switch),
        cmocka_unit_test(each_format_is_read),
        cmocka_unit_test(c_program_has_no_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
