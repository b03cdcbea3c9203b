#include "capture/target.h"

#include "base/buffer.h"

char *target_describe(const struct target *target, char *const *command)
{
    SCOPED(buffer_free) struct buffer text = {0};

    switch (target->kind) {
    case TARGET_COMMAND:
        for (char *const *word = command; *word; word++)
            buffer_printf(&text, "%s%s", word == command ? "" : " ", *word);
        break;
    case TARGET_PIDS:
        buffer_printf(&text, "pid");
        vector_for_each (pid, &target->pids) {
            char comm[COMM_SIZE];

            buffer_printf(&text, "%s %u", pid == target->pids.items ? "" : ",", *pid);
            if (procfs_comm(*pid, comm))
                buffer_printf(&text, " (%s)", comm);
        }
        break;
    case TARGET_CGROUP:
        buffer_printf(&text, "cgroup %s", target->cgroup);
        break;
    case TARGET_ALL:
        buffer_printf(&text, "all CPUs");
        break;
    }
    return xstrndup(buffer_text(&text), 4 * KIB);
}
