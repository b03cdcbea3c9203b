#include "daemon/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BIT(capability) ((uint64_t)1 << (capability))

#define FOR_SAMPLING (BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_IPC_LOCK))
/* /proc/PID/root and maps, the files behind them, /proc/PID/map_files, and the kernel's symbols. */
#define FOR_NAMING \
    (BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE) | BIT(CAP_SYSLOG))

struct error *drop_privileges(struct special_needs needs)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];
    uint64_t kept = FOR_SAMPLING | FOR_NAMING | (needs.administration ? BIT(CAP_SYS_ADMIN) : 0) |
                    (needs.foreign_store ? BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) : 0);

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capget, &header, halves) < 0)
        return error_from_errno("cannot drop privileges");
    for (size_t i = 0; i < ARRAY_SIZE(halves); i++) {
        halves[i].permitted &= kept >> 32 * i;
        halves[i].effective &= kept >> 32 * i;
        halves[i].inheritable = 0;
    }
    if (syscall(SYS_capset, &header, halves) < 0)
        return error_from_errno("cannot drop privileges");
    return NULL;
}
