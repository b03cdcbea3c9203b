/* The kernel's "uprobe" event source would need no tracefs, but such an event cannot be inherited:
 * fork() rereads its path from the memory of the process that forks, and fails. */
#include "capture/tracing.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <tracefs.h>

#include "base/affix.h"
#include "base/file.h"
#include "clock/anchor.h"

#define MAX_FORMAT_BYTES (64 * KIB)

struct tracing {
    char *directory;
    int mount_fd;
    char *group; /* of our probes: "perch_NAMESPACE_PID_TIME" */
    unsigned probe_count;
};

int mount_privately(const char *file_system)
{
    AUTO_CLOSE int context = fsopen(file_system, FSOPEN_CLOEXEC);

    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

struct error *tracing_open(struct tracing **out)
{
    AUTO(tracing) struct tracing *tracing = NEW(struct tracing);
    const char *mounted;

    tracing->mount_fd = -1;
    if (tracefs_tracing_dir_is_mounted(false, &mounted) == 1)
        tracing->directory = xstrdup(mounted);
    else if ((tracing->mount_fd = mount_privately("tracefs")) >= 0)
        tracing->directory = xasprintf("/proc/self/fd/%d", tracing->mount_fd);

    AUTO_FREE char *events = tracing->directory ? xasprintf("%s/events", tracing->directory) : NULL;
    if (!events || access(events, R_OK | X_OK) < 0)
        return error_with_hint(error_from_errno("cannot read tracefs"),
                               geteuid() ? "tracepoints and call: events need root"
                                         : "the kernel must be built with CONFIG_TRACING");
    *out = TAKE(tracing);
    return NULL;
}

/* Appending matters: to truncate this file is to remove everyone's probes. */
static bool send_probe_command(const struct tracing *tracing, const char *command)
{
    AUTO_FREE char *path = xasprintf("%s/uprobe_events", tracing->directory);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

    return fd >= 0 && write(fd, command, strlen(command)) > 0;
}

static void remove_probe(const struct tracing *tracing, const char *group, const char *name)
{
    AUTO_FREE char *command = xasprintf("-:%s/%s\n", group, name);

    send_probe_command(tracing, command);
}

static void remove_group(const struct tracing *tracing, const char *group)
{
    char **names = tracefs_system_events(tracing->directory, group);

    for (char **name = names; name && *name; name++)
        remove_probe(tracing, group, *name);
    tracefs_list_free(names);
}

void tracing_close(struct tracing *tracing)
{
    if (!tracing)
        return;
    if (tracing->group)
        remove_group(tracing, tracing->group);
    auto_close(&tracing->mount_fd);
    free(tracing->group);
    free(tracing->directory);
    free(tracing);
}

bool tracing_find(const struct tracing *tracing, const char *name, uint64_t *out_config)
{
    const char *colon = strchr(name, ':');
    if (!colon || strchr(name, '/'))
        return false;

    AUTO_FREE char *path =
        xasprintf("%s/events/%.*s/%s/id", tracing->directory, (int)(colon - name), name, colon + 1);
    int64_t id = file_read_number(path, -1);
    *out_config = id;
    return id >= 0;
}

bool tracing_find_field(const struct tracing *tracing, const char *name, const char *field,
                        size_t *out_offset)
{
    int system_length = (int)strcspn(name, ":");
    AUTO_FREE char *path = xasprintf("%s/events/%.*s/%s/format", tracing->directory, system_length,
                                     name, name + system_length + 1);
    AUTO_FREE char *lead = xasprintf(" %s;\toffset:", field);
    SCOPED(buffer_free) struct buffer format = {0};

    if (!succeeded(file_read(path, MAX_FORMAT_BYTES, &format)))
        return false;

    const char *found = strstr(buffer_text(&format), lead);
    *out_offset = found ? strtoul(found + strlen(lead), NULL, 10) : 0;
    return found;
}

void tracing_list(const struct tracing *tracing, event_visitor *visit, void *context)
{
    char **systems = tracefs_event_systems(tracing->directory);

    for (char **system = systems; system && *system; system++) {
        char **names = tracefs_system_events(tracing->directory, *system);

        for (char **name = names; name && *name; name++) {
            AUTO_FREE char *full_name = xasprintf("%s:%s", *system, *name);

            visit(context, full_name, "");
        }
        tracefs_list_free(names);
    }
    tracefs_list_free(systems);
}

static struct error *probe_error(void)
{
    return error_with_hint(error_from_errno("cannot add a probe"),
                           "it takes root, and a kernel with CONFIG_UPROBE_EVENTS");
}

struct error *tracing_check_probes(const struct tracing *tracing)
{
    return send_probe_command(tracing, "\n") ? NULL : probe_error();
}

/* Also removes what was left by a perch that was killed. */
static void choose_group(struct tracing *tracing)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);

    AUTO_FREE char *prefix = xasprintf("perch_%lx_", (unsigned long)namespace.st_ino);
    char **systems = tracefs_event_systems(tracing->directory);
    for (char **system = systems; system && *system; system++) {
        if (!starts_with(*system, prefix))
            continue;

        pid_t owner = strtol(*system + strlen(prefix), NULL, 10);
        if (owner > 0 && kill(owner, 0) < 0 && errno == ESRCH)
            remove_group(tracing, *system);
    }
    tracefs_list_free(systems);
    tracing->group = xasprintf("%s%d_%llx", prefix, getpid(), (long long)monotonic_now_ns());
}

struct error *tracing_add_probe(struct tracing *tracing, int file_fd, uint64_t file_offset,
                                uint64_t *out_config)
{
    if (!tracing->group)
        choose_group(tracing);

    /* By descriptor, so that the path is never parsed as part of the command. */
    unsigned number = tracing->probe_count++;
    AUTO_FREE char *name = xasprintf("%s:call%u", tracing->group, number);
    AUTO_FREE char *command = xasprintf("p:%s/call%u /proc/self/fd/%d:0x%llx\n", tracing->group,
                                        number, file_fd, (unsigned long long)file_offset);
    if (!send_probe_command(tracing, command) || !tracing_find(tracing, name, out_config))
        return probe_error();
    return NULL;
}
