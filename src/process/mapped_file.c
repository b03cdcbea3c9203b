#include "process/mapped_file.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/affix.h"
#include "base/file.h"
#include "clock/anchor.h"

struct search {
    const struct mapping *mapping;
    int64_t mapped_realtime_ns; /* INT64_MAX if it is not known */
    struct stat *status;
    int fd;
    bool is_recorded; /* the mapping may be of any age */
    bool found_rewritten;
};

char *mapped_file_path(const struct mapping *mapping)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(mapping->path);

    if (length && ends_with(mapping->path + 1, suffix))
        length -= strlen(suffix);
    return xstrndup(mapping->path, length);
}

static int64_t nanoseconds(struct timespec time)
{
    return MIN(MAX(time.tv_sec, (time_t)0), INT64_MAX / NS_PER_SECOND - 1) * NS_PER_SECOND +
           time.tv_nsec;
}

/* stat() and the kernel's record can disagree on the device of one file: btrfs gives each subvolume
 * its own, and overlayfs hides the layer's. Overlayfs may also put the layer in an inode's top. */
static bool is_same_inode(int fd, const struct stat *status, const struct mapping *mapping)
{
    struct statfs file_system;

    if (status->st_ino == mapping->inode && status->st_dev == mapping->device)
        return true;
    if (major(status->st_dev) != 0 || fstatfs(fd, &file_system) < 0)
        return false;
    if (file_system.f_type == OVERLAYFS_SUPER_MAGIC)
        return (uint32_t)status->st_ino == (uint32_t)mapping->inode;
    return file_system.f_type != TMPFS_MAGIC && status->st_ino == mapping->inode;
}

static bool was_rewritten(const struct search *search)
{
    int64_t modified_ns = nanoseconds(search->status->st_mtim);
    int64_t changed_ns = nanoseconds(search->status->st_ctim);

    /* Both times, because anyone can set the first and a chmod moves the second. */
    if (MIN(modified_ns, changed_ns) <= search->mapped_realtime_ns)
        return false;
    /* A change in the future was dated by another clock, or by ours before it was set back, and so
     * tells nothing. A mapping that has only just been reported gets the benefit of the doubt. */
    return search->is_recorded || changed_ns <= realtime_now_ns();
}

static bool try_path(struct search *search, int root_fd, const char *path, bool is_the_mapping)
{
    AUTO_CLOSE int fd = file_open_regular(root_fd, path, FILE_FOLLOW_LINK, search->status);

    if (fd < 0 || (!is_the_mapping && !is_same_inode(fd, search->status, search->mapping)))
        return false;
    if (was_rewritten(search)) {
        search->found_rewritten = true;
        return false;
    }
    search->fd = TAKE_FD(fd);
    return true;
}

static bool try_proc(struct search *search, uint32_t tid)
{
    const struct mapping *mapping = search->mapping;
    AUTO_FREE char *executable = xasprintf("/proc/%u/exe", tid);
    AUTO_FREE char *link = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
                                     mapping->start + mapping->size);
    char target[4096];

    /* By now the range may hold another file, but hardly one of the same name. */
    ssize_t length = readlink(link, target, sizeof(target) - 1);
    target[MAX(length, (ssize_t)0)] = '\0';
    bool is_the_mapping = length > 0 && strcmp(target, mapping->path) == 0;

    /* Only a privileged process may follow the first of these. */
    return try_path(search, OWN_ROOT, link, is_the_mapping) ||
           try_path(search, OWN_ROOT, executable, false);
}

int mapped_file_open(const struct roots *roots, root_id root, uint32_t tid,
                     const struct mapping *mapping, struct stat *status)
{
    AUTO_FREE char *path = mapped_file_path(mapping);
    struct search search = {mapping, INT64_MAX, status, .fd = -1};

    if (mapping->time_ns)
        search.mapped_realtime_ns = mapping->time_ns + realtime_offset_ns();

    if (try_path(&search, roots_fd(roots, root), path, false) || try_proc(&search, tid) ||
        (root != OWN_ROOT_ID && try_path(&search, OWN_ROOT, path, false)))
        return search.fd;
    /* It may have entered a container, and died before we could see which. */
    vector_for_each (other, &roots->open)
        if (other->id != root && try_path(&search, other->directory_fd, path, false))
            return search.fd;

    errno = search.found_rewritten ? ESTALE : ENOENT;
    return -1;
}

int mapped_file_open_recorded(const struct mapping *mapping, int64_t realtime_ns)
{
    AUTO_FREE char *path = mapped_file_path(mapping);
    struct stat status;
    struct search search = {mapping, realtime_ns, &status, .fd = -1, .is_recorded = true};
    long generation = 0;

    if (!mapping->inode || !try_path(&search, OWN_ROOT, path, false))
        return -1;

    /* A linker's new output often gets the inode number of the file that it replaces. */
    AUTO_CLOSE int fd = search.fd;
    if (mapping->inode_generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
        (uint32_t)generation != (uint32_t)mapping->inode_generation)
        return -1;
    return TAKE_FD(fd);
}
