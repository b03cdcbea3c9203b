/* The unwinder on stacks that are laid out by hand. */
#include <dwarf.h>

#include "support/check.h"
#include "synthetic.h"

#define WORDS(...) \
    ((struct bytes){(const uint8_t *)(uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})})
#define NO_BYTES ((struct bytes){0})

static void assert_walk(struct unwind_result result, size_t count, enum unwind_end end)
{
    assert_int_equal(result.count, count);
    assert_int_equal(result.end, end);
}

TEST(generated_code_is_walked_by_frame_pointer_and_only_upwards)
{
    struct unwound_frame frames[8];
    struct bytes looping =
        WORDS(STACK_ADDRESS + 16, CODE_ADDRESS + 1, STACK_ADDRESS, CODE_ADDRESS + 2);

    assert_walk(synthetic_walk(NULL, CODE_ADDRESS, STACK_ADDRESS, looping, frames, 8), 3,
                UNWIND_LOST);
    assert_int_equal(frames[1].runtime_address, CODE_ADDRESS + 1);
    assert_int_equal(frames[2].runtime_address, CODE_ADDRESS + 2);

    assert_walk(synthetic_walk(NULL, CODE_ADDRESS, 7, looping, frames, 8), 1, UNWIND_LOST);
    assert_walk(synthetic_walk(NULL, CODE_ADDRESS, STACK_ADDRESS + 64, looping, frames, 8), 1,
                UNWIND_OUT_OF_STACK);
}

TEST(a_leaf_in_no_mapping_is_the_only_frame)
{
    struct unwound_frame frames[8];

    assert_walk(synthetic_walk(NULL, 0, STACK_ADDRESS, WORDS(0, 0), frames, 8), 1, UNWIND_LOST);
    assert_null(frames[0].region);
}

TEST(an_inferred_step_must_arrive_after_a_call)
{
    /* pop %rbx; ret; call *%rax; hlt */
    AUTO(binary)
    struct binary *binary =
        synthetic_binary(BYTES(0x5b, 0xc3, 0xff, 0xd0, 0xf4), ".none", NO_BYTES);
    struct unwound_frame frames[8];

    assert_walk(synthetic_walk(binary, CODE_ADDRESS, 0, WORDS(0, CODE_ADDRESS + 4), frames, 8), 2,
                UNWIND_WHOLE);
    assert_walk(synthetic_walk(binary, CODE_ADDRESS, 0, WORDS(0, CODE_ADDRESS + 2), frames, 8), 1,
                UNWIND_LOST);
}

TEST(a_stale_return_address_under_a_last_call_is_not_a_frame)
{
    /* call *%rax, which does not return; the next function's ret; call *%rax; hlt */
    struct bytes code = BYTES(0xff, 0xd0, 0xc3, 0xff, 0xd0, 0xf4);
    AUTO(binary) struct binary *binary = synthetic_binary(code, ".none", NO_BYTES);
    struct bytes stack = WORDS(CODE_ADDRESS + 2, CODE_ADDRESS + 5);
    struct unwound_frame frames[8];

    assert_walk(synthetic_walk(binary, CODE_ADDRESS + 2, 0, stack, frames, 8), 2, UNWIND_LOST);
}

TEST(debug_frame_is_used_where_there_is_no_eh_frame)
{
    struct bytes section = BYTES(16, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 4, 0, 8, 0, 1, 0x78, REG_PC,
                                 DW_CFA_def_cfa, REG_SP, 24, DW_CFA_offset | REG_PC, 1,
                                 /* From CODE_ADDRESS, for 16 bytes. */
                                 23, 0, 0, 0, 0, 0, 0, 0, 0x00, 0x10, 0x40, 0, 0, 0, 0, 0, 16, 0, 0,
                                 0, 0, 0, 0, 0, DW_CFA_advance_loc | 8, DW_CFA_undefined, REG_PC);
    AUTO(binary) struct binary *binary = synthetic_binary(BYTES(0xcc), ".debug_frame", section);
    struct bytes stack = WORDS(0, 0, CODE_ADDRESS + 8, 0, 0, CODE_ADDRESS + 16);
    struct unwound_frame frames[8];

    struct unwind_result result = synthetic_walk(binary, CODE_ADDRESS, 0, stack, frames, 8);
    assert_walk(result, 3, UNWIND_WHOLE);
    assert_int_equal(result.last_sp, STACK_ADDRESS + 48);
}

/* Each frame is its own caller, by a row that takes `size` bytes of instructions to reach. */
static struct unwind_result walk_in_circles(size_t size)
{
    SCOPED(buffer_free) struct buffer instructions = {0};
    SCOPED(buffer_free) struct buffer eh_frame = {0};
    AUTO_FREE struct unwound_frame *frames = xcalloc(4096, sizeof(*frames));

    buffer_append(&instructions, (uint8_t[]){DW_CFA_register, REG_PC, REG_PC}, 3);
    while (instructions.size < size)
        buffer_append(&instructions, "", 1);
    synthetic_add_fde(&eh_frame, CODE_ADDRESS, 16, buffer_bytes(&instructions), 0);

    AUTO(binary)
    struct binary *binary = synthetic_binary(BYTES(0xcc), ".eh_frame", buffer_bytes(&eh_frame));
    return synthetic_walk(binary, CODE_ADDRESS + 8, 0, NO_BYTES, frames, 4096);
}

TEST(a_walk_has_a_limit_on_its_work_as_well_as_on_its_depth)
{
    assert_walk(walk_in_circles(500), 4096, UNWIND_TOO_DEEP);

    struct unwind_result result = walk_in_circles(512 * KIB);
    assert_int_equal(result.end, UNWIND_LOST);
    assert_in_range(result.count, 2, 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_code_is_walked_by_frame_pointer_and_only_upwards),
        cmocka_unit_test(a_leaf_in_no_mapping_is_the_only_frame),
        cmocka_unit_test(an_inferred_step_must_arrive_after_a_call),
        cmocka_unit_test(a_stale_return_address_under_a_last_call_is_not_a_frame),
        cmocka_unit_test(debug_frame_is_used_where_there_is_no_eh_frame),
        cmocka_unit_test(a_walk_has_a_limit_on_its_work_as_well_as_on_its_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
