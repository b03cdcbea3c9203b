/* The unwinder on this thread's own stack, beside libgcc's. */
#include <signal.h>
#include <unwind.h>

#include "base/vector.h"
#include "library.h"
#include "unwind/unwinder.h"

#define MAX_FRAMES 4096
#define ALTERNATE_STACK_SIZE MIB

#define FRAME __attribute__((noinline)) static
/* After a call, this keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

/* A signal handler can be handed nothing. */
static struct {
    VECTOR(struct code_region) regions; /* each owns its binary */
    struct unwinder *unwinder;
    struct stack_piece stacks[2];
    uint64_t expected[MAX_FRAMES];
    size_t expected_count;
    struct unwound_frame frames[MAX_FRAMES];
    struct unwind_result result;
    size_t walks, wrong_walks;
} self;

static int add_object(struct dl_phdr_info *object, size_t size, void *context)
{
    const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";

    (void)size, (void)context;
    for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        if (at->p_type != PT_LOAD || !(at->p_flags & PF_X))
            continue;

        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        uint64_t start = object->dlpi_addr + at->p_vaddr;
        struct binary *binary;
        assert_ok(fd < 0 ? binary_open_vdso(&binary)
                         : binary_open_fd(fd, path, BINARY_MAPPED, &binary));
        struct unwind_table *table =
            unwind_table_new(binary, self.regions.count + 1, (struct debug_file_provider){0});
        vector_push(&self.regions, (struct code_region){start, start + at->p_memsz,
                                                        object->dlpi_addr, table, binary});
    }
    return 0;
}

static int compare_regions(const void *left, const void *right)
{
    const struct code_region *a = left, *b = right;

    return COMPARE(a->start, b->start);
}

static int set_up(void **state)
{
    extern void *stack_end __asm__("__libc_stack_end");
    const uint8_t *low = (const uint8_t *)stack_end - 4 * MIB;

    (void)state;
    dl_iterate_phdr(add_object, NULL);
    vector_sort(&self.regions, compare_regions);
    self.unwinder = unwinder_new();
    self.stacks[0] = (struct stack_piece){(uintptr_t)low, {low, 4 * MIB}};
    low = xmalloc(ALTERNATE_STACK_SIZE);
    self.stacks[1] = (struct stack_piece){(uintptr_t)low, {low, ALTERNATE_STACK_SIZE}};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    vector_for_each (region, &self.regions) {
        unwind_table_free(region->table);
        binary_close(region->owner);
    }
    vector_free(&self.regions);
    unwinder_free(self.unwinder);
    free((void *)self.stacks[1].bytes.data);
    return 0;
}

static _Unwind_Reason_Code expect_frame(struct _Unwind_Context *frame, void *context)
{
    (void)context;
    if (_Unwind_GetIP(frame) && self.expected_count < MAX_FRAMES)
        self.expected[self.expected_count++] = _Unwind_GetIP(frame);
    return _URC_NO_REASON;
}

/* Walks with both unwinders, and returns whether ours found only what libgcc did. */
FRAME bool walk_here(struct stack_copy stack, size_t max_frames)
{
    struct thread_image thread = {.stack = stack};
    uint64_t *value = thread.registers.value;

    self.expected_count = 0;
    _Unwind_Backtrace(expect_frame, NULL);
    __asm__ volatile("mov %%rbx, %0; mov %%rbp, %1; mov %%rsp, %2; lea 0(%%rip), %3"
                     : "=m"(value[REG_BX]), "=m"(value[REG_FP]), "=m"(value[REG_SP]),
                       "=a"(value[REG_PC]));
    thread.registers.known =
        REGISTER_BIT(REG_BX) | REGISTER_BIT(REG_FP) | REGISTER_BIT(REG_SP) | REGISTER_BIT(REG_PC);

    struct code_map map = {self.regions.items, self.regions.count};
    self.result = unwind_stack(self.unwinder, map, &thread, self.frames, max_frames);
    for (size_t i = 1; i < self.result.count; i++)
        if (i >= self.expected_count || self.frames[i].runtime_address != self.expected[i])
            return false;
    return true;
}

FRAME void walk_whole(void)
{
    bool agrees = walk_here((struct stack_copy){self.stacks, 2}, MAX_FRAMES);

    self.walks++;
    self.wrong_walks +=
        !agrees || self.result.end != UNWIND_WHOLE || self.result.count != self.expected_count;
}

static void assert_whole_walks(size_t at_least)
{
    size_t walks = self.walks, wrong_walks = self.wrong_walks;

    self.walks = self.wrong_walks = 0;
    assert_true(walks >= at_least);
    assert_int_equal(wrong_walks, 0);
}

FRAME void recurse(int depth, void (*leaf)(void)) /* NOLINT(misc-no-recursion) */
{
    if (depth)
        recurse(depth - 1, leaf);
    else
        leaf();
    KEEP_FRAME();
}

/* Each calls its argument. The first is found through %rbx, as the lazy binder is, and the second
 * saves and spoils that register. The third realigns its stack as gcc does. */
void call_from_rbx_frame(void (*callee)(void));
void call_with_rbx_spoiled(void (*callee)(void));
void call_realigned(void (*callee)(void));
__asm__(".pushsection .text\n"
        "call_from_rbx_frame: .cfi_startproc\n"
        "    push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "    mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
        "    and $-64, %rsp; sub $192, %rsp\n"
        "    call call_with_rbx_spoiled\n"
        "    mov %rbx, %rsp; .cfi_def_cfa_register %rsp\n"
        "    pop %rbx; .cfi_def_cfa_offset 8\n"
        "    ret; .cfi_endproc\n"
        "call_with_rbx_spoiled: .cfi_startproc\n"
        "    push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
        "    xor %ebx, %ebx; call *%rdi\n"
        "    pop %rbx; .cfi_def_cfa_offset 8\n"
        "    ret; .cfi_endproc\n"
        "call_realigned: .cfi_startproc\n"
        "    lea 8(%rsp), %r10; .cfi_def_cfa %r10, 0\n"
        "    and $-64, %rsp; push -8(%r10); push %rbp\n"
        "    mov %rsp, %rbp; .cfi_escape 0x10, 6, 2, 0x76, 0\n"  /* %rbp is at 0(%rbp) */
        "    push %r10; .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06\n" /* the CFA is at -8(%rbp) */
        "    sub $8, %rsp; call *%rdi; add $8, %rsp\n"
        "    pop %r10; .cfi_def_cfa %r10, 0\n"
        "    pop %rbp; .cfi_restore %rbp\n"
        "    lea -8(%r10), %rsp; .cfi_def_cfa %rsp, 8\n"
        "    ret; .cfi_endproc\n"
        ".popsection");

TEST(deep_recursion)
{
    recurse(2000, walk_whole);
    assert_whole_walks(1);
    assert_true(self.result.count > 2000);
}

FRAME void walk_under_odd_frames(void)
{
    call_realigned(walk_whole);
    call_from_rbx_frame(walk_whole);
    KEEP_FRAME();
}

TEST(realigned_frames_and_frames_found_through_rbx)
{
    walk_under_odd_frames();
    call_from_rbx_frame(walk_under_odd_frames);
    call_realigned(walk_under_odd_frames);
    assert_whole_walks(6);
}

static void on_signal(int number)
{
    (void)number;
    walk_whole();
    KEEP_FRAME();
}

static void handle(int number, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};

    assert_int_equal(sigaction(number, &action, NULL), 0);
}

TEST(a_signal_handler_on_either_stack)
{
    stack_t alternate = {(void *)self.stacks[1].bytes.data, 0, ALTERNATE_STACK_SIZE}, before;

    assert_int_equal(sigaltstack(&alternate, &before), 0);
    for (int on_alternate = 0; on_alternate <= 1; on_alternate++) {
        size_t not_returns = 0;

        handle(SIGUSR1, on_alternate ? SA_ONSTACK : 0);
        raise(SIGUSR1);
        assert_whole_walks(1);
        for (size_t i = 0; i < self.result.count; i++)
            not_returns += !self.frames[i].is_return;
        assert_int_equal(not_returns, 3); /* the leaf, the trampoline and the interrupted code */
    }
    assert_int_equal(sigaltstack(&before, NULL), 0);
}

/* With the trap flag set, each instruction raises SIGTRAP. */
void toggle_single_step(void);
__asm__(".pushsection .text\n"
        "toggle_single_step: .cfi_startproc\n"
        "    pushf; .cfi_def_cfa_offset 16\n"
        "    xorq $256, (%rsp)\n"
        "    popf; .cfi_def_cfa_offset 8\n"
        "    ret; .cfi_endproc\n"
        ".popsection");

FRAME void call_the_library(void)
{
    l64a(getppid());
    KEEP_FRAME();
}

TEST(every_instruction_of_prologues_epilogues_and_a_plt)
{
    handle(SIGTRAP, 0);
    toggle_single_step();
    recurse(3, call_the_library);
    call_realigned(call_the_library);
    call_from_rbx_frame(call_the_library);
    toggle_single_step();
    assert_whole_walks(100);
}

FRAME void walk_with_gaps(void)
{
    struct stack_piece whole = self.stacks[0];
    uint64_t here = (uintptr_t)__builtin_frame_address(0) - whole.address;
    size_t earlier_count = 0;

    for (uint64_t cut = here + 64; cut < here + 1024; cut += 8) {
        struct bytes rest = {whole.bytes.data + cut + 256, whole.bytes.size - cut - 256};
        struct stack_piece pieces[] = {{whole.address + cut + 256, rest},
                                       {whole.address, {whole.bytes.data, cut}}};

        assert_true(walk_here((struct stack_copy){pieces, 2}, MAX_FRAMES));
        assert_int_equal(self.result.end, UNWIND_OUT_OF_STACK);
        assert_true(self.result.count >= MAX(earlier_count, (size_t)3));
        earlier_count = self.result.count;
    }
}

TEST(a_missing_piece_ends_the_walk_and_spoils_no_frame)
{
    recurse(200, walk_with_gaps);
}

TEST(a_stack_is_too_deep_only_if_a_frame_is_left_out)
{
    struct stack_copy stack = {self.stacks, 1};

    assert_true(walk_here(stack, MAX_FRAMES));
    size_t depth = self.expected_count;
    assert_true(walk_here(stack, depth));
    assert_int_equal(self.result.end, UNWIND_WHOLE);
    assert_true(walk_here(stack, depth - 1));
    assert_int_equal(self.result.end, UNWIND_TOO_DEEP);
    assert_int_equal(self.result.count, depth - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_recursion),
        cmocka_unit_test(realigned_frames_and_frames_found_through_rbx),
        cmocka_unit_test(a_signal_handler_on_either_stack),
        cmocka_unit_test(every_instruction_of_prologues_epilogues_and_a_plt),
        cmocka_unit_test(a_missing_piece_ends_the_walk_and_spoils_no_frame),
        cmocka_unit_test(a_stack_is_too_deep_only_if_a_frame_is_left_out),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
