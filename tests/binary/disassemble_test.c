#include <elf.h>

#include "binary/disassemble.h"
#include "fixture.h"

TEST(instructions_known_by_heart)
{
    static const struct {
        uint8_t code[8];
        size_t length;
        const char *text;
        enum instruction_flow flow;
        uint64_t target;
    } cases[] = {
        {{0x48, 0x8b, 0x47, 0x0a}, 4, "mov rax, [rdi+0xa]", FLOW_NEXT},
        {{0xe8, 0xfb, 0x00, 0x00, 0x00}, 5, "call 0x1100", FLOW_CALL, 0x1100},
        {{0x75, 0xf0}, 2, "jnz 0xff2", FLOW_BRANCH, 0xff2},
        {{0xff, 0xe0}, 2, "jmp rax", FLOW_JUMP},
        {{0xff, 0x15, 0x0a, 0x00, 0x00, 0x00}, 6, "call [0x1010]", FLOW_CALL},
        {{0xc3}, 1, "ret", FLOW_RETURN},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct instruction found;

        require(disassemble((struct bytes){cases[i].code, 8}, 0x1000, &found));
        assert_string_equal(found.text, cases[i].text);
        assert_int_equal(found.length, cases[i].length);
        assert_int_equal(found.flow, cases[i].flow);
        assert_int_equal(found.has_target, cases[i].target != 0);
        assert_int_equal(found.target, cases[i].target);
    }
}

TEST(what_is_no_instruction_is_one_bad_byte)
{
    static const uint8_t cut_call[] = {0xe8, 0x00};
    struct instruction found;

    assert_false(disassemble((struct bytes){cut_call, sizeof(cut_call)}, 0, &found));
    assert_string_equal(found.text, "(bad)");
    assert_int_equal(found.length, 1);
    assert_false(disassemble((struct bytes){0}, 0, &found));
    assert_false(can_disassemble(EM_AARCH64));
}

TEST(boundaries_agree_with_objdump)
{
    AUTO(binary) struct binary *binary = open_fixture("bfd-static");
    AUTO_FREE char *listing = output_of("objdump --disassemble=_int_malloc --no-show-raw-insn "
                                        "bfd-static | grep -E '^ +\\w+:'");
    uint64_t address = address_of("bfd-static", "_int_malloc");

    assert_true(can_disassemble(binary_machine(binary)));
    for (char *line, *rest = listing; (line = next_line(&rest));) {
        struct instruction found;

        assert_int_equal(address, strtoull(line, NULL, 16));
        require(disassemble(binary_bytes_at(binary, address), address, &found));
        if (found.has_target)
            assert_int_equal(found.target, strtoull(strchr(strchr(line, '\t'), ' '), NULL, 16));
        address += found.length;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_known_by_heart),
        cmocka_unit_test(what_is_no_instruction_is_one_bad_byte),
        cmocka_unit_test(boundaries_agree_with_objdump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
