#include "store/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define MAX_EARLIER_FILES 100000

static const char *const side_suffixes[] = {"-wal", "-shm", "-journal"};

static struct error *cannot_write(const char *path)
{
    struct error *error = error_from_errno("cannot write %s", path);

    if (error->code == ENOENT)
        return error_with_hint(error, "create its folder, or choose another path with -o");
    if (error->code == ENOSPC || error->code == EDQUOT)
        return error_with_hint(error, "free some space, or choose another disk with -o");
    return error_with_hint(error, "choose another path with -o, in a folder that you can write to");
}

static const char *type_name(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFDIR:
        return "a directory";
    case S_IFIFO:
        return "a FIFO";
    case S_IFSOCK:
        return "a socket";
    case S_IFLNK:
        return "a symbolic link";
    default:
        return "a device";
    }
}

/* A link is refused too. Renaming it could rename /dev/stdout, and following it would let whoever
 * planted it choose where root writes. */
static struct error *check_replaceable(const char *path)
{
    struct stat status;

    if (lstat(path, &status) < 0)
        return errno == ENOENT && *path_base_name(path) ? NULL : cannot_write(path);
    if (S_ISREG(status.st_mode))
        return NULL;
    return error_with_hint(error_new("cannot write %s: it is %s", path, type_name(status.st_mode)),
                           "a recording is a regular file: name one with -o");
}

struct error *placement_prepare(struct placement *placement, const char *path)
{
    struct stat status;

    TRY(check_replaceable(path));

    int folder_length = path_base_name(path) - path;
    AUTO_FREE char *temporary = xasprintf("%.*s" TEMPORARY_PREFIX "XXXXXX", folder_length, path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return cannot_write(path);
    placement->path = xstrdup(path);
    placement->temporary = TAKE(temporary);
    if (fstat(fd, &status) < 0)
        return cannot_write(path);
    placement->device = status.st_dev;
    placement->inode = status.st_ino;
    return NULL;
}

struct error *placement_adopt(struct placement *placement, const char *path)
{
    struct stat status;

    TRY(check_replaceable(path));
    if (lstat(path, &status) < 0)
        return cannot_write(path);
    placement->path = xstrdup(path);
    placement->device = status.st_dev;
    placement->inode = status.st_ino;
    return NULL;
}

static bool exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

static int rename_without_replacing(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;

    /* This file system does not know the flag. */
    if (!exists(to))
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

/* SQLite would apply a log that it found under this name to whatever file came to have it. */
static struct error *remove_side_files(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(side_suffixes); i++) {
        AUTO_FREE char *side = xasprintf("%s%s", path, side_suffixes[i]);

        if (unlink(side) < 0 && errno != ENOENT)
            return cannot_write(side);
    }
    return NULL;
}

static struct error *move_side_files(const char *from, const char *to)
{
    TRY(remove_side_files(to));
    for (size_t i = 0; i < ARRAY_SIZE(side_suffixes); i++) {
        AUTO_FREE char *old_name = xasprintf("%s%s", from, side_suffixes[i]);
        AUTO_FREE char *new_name = xasprintf("%s%s", to, side_suffixes[i]);

        if (rename(old_name, new_name) < 0 && errno != ENOENT)
            return cannot_write(old_name);
    }
    return NULL;
}

static struct error *set_earlier_aside(struct placement *placement)
{
    for (unsigned number = 1; number <= MAX_EARLIER_FILES; number++) {
        AUTO_FREE char *name = xasprintf("%s.%u", placement->path, number);

        if (rename_without_replacing(placement->path, name) == 0) {
            placement->earlier = TAKE(name);
            return move_side_files(placement->path, placement->earlier);
        }
        if (errno == ENOENT)
            return remove_side_files(placement->path);
        if (errno != EEXIST)
            break;
    }
    return error_with_hint(error_from_errno("cannot rename the earlier %s", placement->path),
                           "move it away, or choose another path with -o");
}

struct error *placement_install(struct placement *placement)
{
    TRY(set_earlier_aside(placement));
    if (rename_without_replacing(placement->temporary, placement->path) < 0)
        return cannot_write(placement->path);
    free(TAKE(placement->temporary));
    return NULL;
}

bool placement_is_current(const struct placement *placement)
{
    struct stat status;

    return placement->path && lstat(placement->path, &status) == 0 &&
           status.st_dev == placement->device && status.st_ino == placement->inode;
}

void placement_remove_side_files(const struct placement *placement)
{
    if (placement_is_current(placement))
        error_free(remove_side_files(placement->path));
}

void placement_undo(struct placement *placement)
{
    if (placement->temporary) {
        unlink(placement->temporary);
    } else if (placement_is_current(placement)) {
        error_free(remove_side_files(placement->path));
        unlink(placement->path);
    }
    if (placement->earlier && rename_without_replacing(placement->earlier, placement->path) == 0)
        error_free(move_side_files(placement->earlier, placement->path));
}

void placement_free(struct placement *placement)
{
    free(placement->path);
    free(placement->temporary);
    free(placement->earlier);
    *placement = (struct placement){0};
}
