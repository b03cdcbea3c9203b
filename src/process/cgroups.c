#include "process/cgroups.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/file.h"

#define MAX_KNOWN_CGROUPS 8192
#define HEX_DIGITS "0123456789abcdef"

char *cgroup_mount_point(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL, line[4096];
    struct mntent mount;

    if (!mounts)
        return NULL;
    while (!found && getmntent_r(mounts, &mount, line, sizeof(line)))
        if (strcmp(mount.mnt_type, "cgroup2") == 0)
            found = xstrdup(mount.mnt_dir);
    endmntent(mounts);
    return found;
}

static bool is_cgroup(const char *directory)
{
    struct statfs file_system;
    struct stat status;

    return stat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
           statfs(directory, &file_system) == 0 && file_system.f_type == CGROUP2_SUPER_MAGIC;
}

struct error *cgroup_find_directory(const char *path, char **out)
{
    if (is_cgroup(path)) {
        *out = xstrdup(path);
        return NULL;
    }

    AUTO_FREE char *mount_point = cgroup_mount_point();
    if (!mount_point)
        return error_with_hint(error_new("cannot find cgroup %s: cgroup v2 is not mounted", path),
                               "mount it, or record processes with -p");

    AUTO_FREE char *directory = xasprintf("%s/%s", mount_point, path + strspn(path, "/"));
    if (!*path || !is_cgroup(directory))
        return error_with_hint(error_new("there is no cgroup %s under %s", path, mount_point),
                               "a process's cgroup is on the line \"0::\" of /proc/PID/cgroup");
    *out = TAKE(directory);
    return NULL;
}

/* Calls `visit` for a cgroup and each below it, until it returns true. */
static void walk_cgroups(const char *directory, bool (*visit)(void *context, const FTSENT *cgroup),
                         void *context)
{
    char *roots[] = {(char *)directory, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_info == FTS_D && visit(context, entry))
            break;
    fts_close(tree);
}

static bool add_members(void *context, const FTSENT *cgroup)
{
    AUTO_FREE char *path = xasprintf("%s/cgroup.procs", cgroup->fts_path);
    SCOPED(buffer_free) struct buffer members = {0};
    id_list *pids = context;

    error_free(file_read(path, 64 * MIB, &members));
    for (char *next = buffer_text(&members), *end;; next = end) {
        uint32_t pid = strtoul(next, &end, 10);

        if (end == next)
            return false;
        if (pid)
            vector_push(pids, pid);
    }
}

void cgroup_list_processes(const char *directory, id_list *out)
{
    walk_cgroups(directory, add_members, out);
}

struct cgroup_owner cgroup_owner_of(const char *path)
{
    struct cgroup_owner owner = {0};
    const size_t id_length = sizeof(owner.container) - 1, uid_length = sizeof(owner.pod) - 1;

    /* ".../docker/ID", ".../cri-containerd-ID.scope". The innermost counts. */
    for (const char *next = path; *next;) {
        size_t length = strspn(next, HEX_DIGITS);

        if (length == id_length)
            memcpy(owner.container, next, length);
        next += length ?: 1;
    }

    /* ".../podUID", or from systemd ".../kubepods-podUID.slice" with '_' for '-'. */
    for (const char *next = path; (next = strstr(next, "pod")); next += 3) {
        size_t length = strspn(next + 3, HEX_DIGITS "-_");

        if (length != uid_length && length != 32) /* a static pod's has no dashes */
            continue;
        memset(owner.pod, 0, sizeof(owner.pod));
        for (size_t i = 0; i < length; i++)
            owner.pod[i] = next[3 + i] == '_' ? '-' : next[3 + i];
    }
    return owner;
}

static void forget_names(struct cgroup_names *names)
{
    map_for_each (known, &names->by_id)
        free(known->pointer);
    map_free(&names->by_id);
}

void cgroup_names_learn(struct cgroup_names *names, uint64_t id, const char *path)
{
    if (names->by_id.count >= MAX_KNOWN_CGROUPS)
        forget_names(names);

    struct map_entry *known = map_insert(&names->by_id, id);
    free(known->pointer);
    known->pointer = xstrdup(path);
}

/* A cgroup's id is the inode number of its directory. */
static bool has_id(const char *directory, uint64_t id)
{
    struct stat status;

    return stat(directory, &status) == 0 && status.st_ino == id;
}

struct id_search {
    uint64_t id;
    char *directory;
};

static bool match_id(void *context, const FTSENT *cgroup)
{
    struct id_search *search = context;

    if (has_id(cgroup->fts_path, search->id))
        search->directory = xstrdup(cgroup->fts_path);
    return search->directory;
}

const char *cgroup_names_find(struct cgroup_names *names, uint64_t id, uint32_t tid)
{
    const char *known = map_get(&names->by_id, id);
    if (known || !id)
        return known ?: "";

    if (!names->mount_point)
        names->mount_point = cgroup_mount_point() ?: xstrdup("");
    AUTO_FREE char *current = procfs_cgroup(tid);
    AUTO_FREE char *directory = xasprintf("%s%s", names->mount_point, current ?: "");
    struct id_search search = {id};

    /* The thread has usually stayed where it was. */
    if (*names->mount_point && !(current && has_id(directory, id)))
        walk_cgroups(names->mount_point, match_id, &search);
    if (search.directory) {
        const char *path = search.directory + strlen(names->mount_point);

        cgroup_names_learn(names, id, *path ? path : "/");
        free(search.directory);
    } else {
        cgroup_names_learn(names, id, current ?: "");
    }
    return map_get(&names->by_id, id);
}

void cgroup_names_free(struct cgroup_names *names)
{
    forget_names(names);
    free(TAKE(names->mount_point));
}
