#include "capture/perf_access.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/file.h"

int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
    struct perf_event_attr sized = *attr;

    sized.size = sizeof(sized);
    return syscall(SYS_perf_event_open, &sized, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_can_open(const struct perf_event_attr *attr)
{
    struct perf_event_attr idle = *attr;

    idle.disabled = 1;
    AUTO_CLOSE int fd = perf_event_open(&idle, 0, -1, 0);
    return fd >= 0;
}

int64_t perf_paranoia(void)
{
    return file_read_number("/proc/sys/kernel/perf_event_paranoid", INT64_MIN);
}

static struct error *explain_refusal(int code)
{
    int64_t paranoia = perf_paranoia();

    if (code == EACCES && paranoia > 2)
        return error_with_hint(
            error_new("perf_event_open is for root alone here (kernel.perf_event_paranoid is %d)",
                      (int)paranoia),
            "use sudo, or allow it once: sudo sysctl kernel.perf_event_paranoid=2");
    if (code == ENOSYS && paranoia == INT64_MIN)
        return error_with_hint(error_new("this kernel has no perf_event_open"),
                               "use one that was built with CONFIG_PERF_EVENTS");
    if (code == EPERM || code == EACCES || code == ENOSYS)
        return error_with_hint(
            error_new("perf_event_open is denied by seccomp or a security module"),
            "in a container, add the capability PERFMON, or record it from the host");
    errno = code;
    return error_with_hint(error_from_errno("perf_event_open fails"), "run 'perch doctor'");
}

struct error *perf_access_probe(struct perf_access *out)
{
    const struct perf_event_attr plain = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
    };
    struct perf_event_attr in_kernel = plain, with_cgroups = plain, with_lost = plain;

    if (!perf_event_can_open(&plain))
        return explain_refusal(errno);

    in_kernel.exclude_kernel = 0;
    with_cgroups.sample_type = PERF_SAMPLE_CGROUP;
    with_lost.read_format = PERF_FORMAT_LOST;
    out->kernel = perf_event_can_open(&in_kernel);
    out->cgroup_ids = perf_event_can_open(&with_cgroups);
    out->counts_lost = perf_event_can_open(&with_lost);
    return NULL;
}

bool perf_has_hardware_counters(void)
{
    return perf_event_can_open(&(struct perf_event_attr){
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .exclude_kernel = 1,
    });
}
