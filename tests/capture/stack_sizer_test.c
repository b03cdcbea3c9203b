#include "capture/stack_sizer.h"

#include "capture/perf_set.h"
#include "support/check.h"

#define SP 0x7ffc0000
#define SHALLOW ((struct unwind_result){5, UNWIND_WHOLE, SP + KIB})

struct run {
    struct stack_sizer sizer;
    int64_t now_ns;
};

/* Samples for two seconds, and returns whether stacks are small at the end. */
static bool sample(struct run *run, int per_second, size_t ring_size)
{
    bool is_small = false;

    for (int step = 0; step < 20; step++) {
        for (int i = 0; i < per_second / 10; i++)
            stack_sizer_observe(&run->sizer, SP, SHALLOW);
        run->now_ns += 100 * NS_PER_MS;
        is_small = stack_sizer_decide(&run->sizer, run->now_ns, ring_size);
    }
    return is_small;
}

TEST(stacks_become_small_only_under_pressure)
{
    struct run run = {0};

    assert_false(sample(&run, 1000, 8 * MIB)); /* the ring lasts 128 ms */
    assert_false(sample(&run, 100, MIB));
    assert_true(sample(&run, 1000, MIB)); /* 16 ms */
    assert_true(sample(&run, 100, MIB));
}

TEST(a_new_program_starts_with_large_stacks)
{
    struct run run = {0};

    assert_true(sample(&run, 5000, MIB));
    stack_sizer_restart(&run.sizer);
    assert_false(stack_sizer_decide(&run.sizer, run.now_ns, MIB));
    assert_true(sample(&run, 5000, MIB));
}

TEST(one_deep_or_cut_stack_makes_them_large_for_good)
{
    static const struct unwind_result walks[] = {
        {5, UNWIND_WHOLE, SP + SMALL_STACK_BYTES * 3 / 4},
        {1, UNWIND_OUT_OF_STACK, SP},
    };

    for (size_t i = 0; i < ARRAY_SIZE(walks); i++) {
        struct run run = {0};

        stack_sizer_observe(&run.sizer, SP, (struct unwind_result){0}); /* a kernel thread */
        assert_true(sample(&run, 5000, MIB));
        stack_sizer_observe(&run.sizer, SP, walks[i]);
        assert_false(stack_sizer_decide(&run.sizer, run.now_ns, MIB));
        stack_sizer_restart(&run.sizer);
        assert_false(sample(&run, 5000, MIB));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_become_small_only_under_pressure),
        cmocka_unit_test(a_new_program_starts_with_large_stacks),
        cmocka_unit_test(one_deep_or_cut_stack_makes_them_large_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
