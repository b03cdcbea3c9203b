/* The code that makes the clone, and that gives its thread back without the tracer's help.
 *
 * It restores its few registers itself. rt_sigreturn could, but that forgets how long an
 * interrupted sleep has left, and needs kilobytes of stack for vector registers that are never
 * touched here. */
#include <errno.h>
#include <sys/syscall.h>

#include "base/affix.h"
#include "snapshot/cpu.h"
#include "snapshot/tracee.h"
#include "snapshot/x86_cpu.h"

#define RED_ZONE_BYTES 128
#define SYSCALL_INSTRUCTION_BYTES 2
#define TRAP_FLAG 0x100
#define GET_SYSCALL_USER_DISPATCH 0x4211

/* On the thread's stack, where a signal's frame would go. */
struct frame {
    uint64_t all_signals;
    uint64_t signal_mask;
    char name[16];
    uint64_t is_reaper;
    uint64_t rax, rcx, rdx, rsi, rdi, r10, r11, rflags, rip;
};
_Static_assert(sizeof(struct frame) <= MAX_FRAME_BYTES, "the caller saves what was there");

__asm__(".pushsection .rodata\n"
        "perch_stub:\n"
        "    mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &all_signals, NULL, 8) */
        "    mov $2, %edi\n"
        "    mov %rsp, %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "    mov $157, %eax\n" /* prctl(PR_GET_CHILD_SUBREAPER, &is_reaper) */
        "    mov $37, %edi\n"
        "    lea 32(%rsp), %rsi\n"
        "    syscall\n"
        "    cmpl $0, 32(%rsp)\n"
        "    jne 1f\n"
        "    mov $56, %eax\n" /* clone(CLONE_VM | CLONE_FILES), which sends no signal at its end */
        "    mov $0x500, %edi\n"
        "    xor %esi, %esi\n"
        "    syscall\n"
        "perch_stub_cloned:\n"
        "    test %eax, %eax\n"
        "    jz 2f\n"
        "    js 1f\n"
        "    mov %eax, %edi\n" /* wait4(helper, NULL, __WALL, NULL) */
        "    mov $61, %eax\n"
        "    mov $0x40000000, %edx\n"
        "    xor %r10d, %r10d\n"
        "    syscall\n"
        "1:  mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &signal_mask, NULL, 8) */
        "    mov $2, %edi\n"
        "    lea 8(%rsp), %rsi\n"
        "    xor %edx, %edx\n"
        "    mov $8, %r10d\n"
        "    syscall\n"
        "perch_stub_restored:\n"
        "    add $40, %rsp\n"
        "    pop %rax; pop %rcx; pop %rdx; pop %rsi; pop %rdi; pop %r10; pop %r11\n"
        "    popfq\n"
        "    ret $128\n"
        /* The helper. It shares the stack, and so writes nothing. */
        "2:  mov $112, %eax\n" /* setsid() */
        "    syscall\n"
        "    mov $157, %eax\n" /* prctl(PR_SET_NAME, name) */
        "    mov $15, %edi\n"
        "    lea 16(%rsp), %rsi\n"
        "    syscall\n"
        "    mov $436, %eax\n" /* close_range(0, ~0, CLOSE_RANGE_UNSHARE) */
        "    xor %edi, %edi\n"
        "    or $-1, %esi\n"
        "    mov $2, %edx\n"
        "    syscall\n"
        "    test %eax, %eax\n"
        "    jnz 3f\n"
        "    mov $56, %eax\n" /* clone(0); the clone too goes on to exit, if it is ever let go */
        "    xor %esi, %esi\n"
        "    syscall\n"
        "3:  mov %eax, %edi\n" /* exit(errno) */
        "    neg %edi\n"
        "    mov $60, %eax\n"
        "    syscall\n"
        "perch_stub_end:\n"
        ".popsection");

extern const uint8_t perch_stub[], perch_stub_cloned[], perch_stub_restored[], perch_stub_end[];

static uint64_t offset_of(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)perch_stub;
}

struct bytes cpu_stub_code(void)
{
    return (struct bytes){perch_stub, offset_of(perch_stub_end)};
}

/* Emulators such as Wine have system calls from foreign code turned into signals. */
static bool intercepts_system_calls(uint32_t tid)
{
    uint64_t config[4] = {0};

    return syscall(SYS_ptrace, GET_SYSCALL_USER_DISPATCH, tid, sizeof(config), config) == 0 &&
           config[0];
}

bool cpu_plan_loan(uint32_t tid, const char *status, struct loan *out)
{
    /* A shadow stack would refuse the stub's return. */
    if (starts_with(procfs_field(status, "\nx86_Thread_features:\t"), "shstk") ||
        intercepts_system_calls(tid) || !x86_get_general(tid, &out->registers))
        return false;
    out->frame_size = sizeof(struct frame);
    out->frame_address = out->registers.rsp - RED_ZONE_BYTES - sizeof(struct frame);
    return true;
}

uint64_t *cpu_loan_program_counter(struct loan *loan)
{
    return &loan->registers.rip;
}

/* What the kernel would do on its way back to the program. */
static void settle_system_call(struct x86_general *registers, bool handler_will_run)
{
    int64_t code = (int64_t)registers->orig_rax < 0 ? 0 : (int64_t)-registers->rax;
    bool yields_to_handler = code == RESTART_UNLESS_HANDLED || code == RESTART_WITH_TIME_LEFT;

    if (yields_to_handler && handler_will_run) {
        registers->rax = -EINTR;
    } else if (yields_to_handler || code == RESTART_IF_ASKED || code == RESTART_ALWAYS) {
        registers->rax = code == RESTART_WITH_TIME_LEFT ? SYS_restart_syscall : registers->orig_rax;
        registers->rip -= SYSCALL_INSTRUCTION_BYTES;
    }
}

bool cpu_write_frame(int memory_fd, const struct loan *loan, uint64_t signal_mask,
                     bool handler_will_run)
{
    struct x86_general own = loan->registers;

    settle_system_call(&own, handler_will_run);

    struct frame frame = {
        .all_signals = UINT64_MAX,
        .signal_mask = signal_mask,
        .name = "perch-clone",
        .is_reaper = true, /* until the kernel says otherwise */
        own.rax,
        own.rcx,
        own.rdx,
        own.rsi,
        own.rdi,
        own.r10,
        own.r11,
        own.rflags,
        own.rip,
    };
    return tracee_write(memory_fd, loan->frame_address, &frame, sizeof(frame));
}

bool cpu_enter_stub(uint32_t tid, const struct loan *loan, uint64_t stub_address)
{
    struct x86_general borrowed = loan->registers;

    borrowed.rip = stub_address;
    borrowed.rsp = loan->frame_address;
    borrowed.orig_rax = -1;
    borrowed.rflags &= ~TRAP_FLAG;
    return x86_set_general(tid, &borrowed);
}

void cpu_leave_stub(uint32_t tid, const struct loan *loan)
{
    x86_set_general(tid, &loan->registers);
}

enum stub_step cpu_stub_step(uint32_t tid, uint64_t stub_address, int64_t *out_result)
{
    struct x86_general registers;

    x86_get_general(tid, &registers);
    *out_result = registers.rax;

    uint64_t offset = registers.rip - stub_address;
    return offset == offset_of(perch_stub_cloned)     ? STUB_CLONED
           : offset == offset_of(perch_stub_restored) ? STUB_RESTORING_MASK
                                                      : STUB_BUSY;
}
