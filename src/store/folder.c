#include "store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/affix.h"
#include "base/file.h"
#include "store/placement.h"

#define MAX_ENTRIES 100000
#define MAX_LISTINGS 20
#define HINT_OTHER_FOLDER "choose another folder with --store"

static bool is_transient(const char *name)
{
    const char *suffix = strrchr(name, '-');
    struct period period;

    if (starts_with(name, TEMPORARY_PREFIX))
        return strlen(name) == strlen(TEMPORARY_PREFIX "XXXXXX");
    if (!suffix || (strcmp(suffix, "-wal") != 0 && strcmp(suffix, "-shm") != 0))
        return false;

    AUTO_FREE char *owner = xstrndup(name, suffix - name);
    return period_parse(owner, &period) && period.open;
}

static bool is_regular(DIR *folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_REG;
    return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode);
}

static void add_entry(struct contents *contents, const char *name, bool regular)
{
    struct period period;

    if (regular && period_parse(name, &period)) {
        vector_push(&contents->periods, period);
    } else if (regular && is_transient(name)) {
        vector_push(&contents->transients, xstrdup(name));
    } else if (regular && strcmp(name, LOCK_NAME) == 0) {
        contents->has_lock = true;
    } else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
               strcmp(name, "lost+found") != 0 &&
               !(regular && (strcmp(name, TOKEN_NAME) == 0 || strcmp(name, CURSOR_NAME) == 0))) {
        contents->strays++;
        if (!contents->first_stray || strcmp(name, contents->first_stray) < 0) {
            free(contents->first_stray);
            contents->first_stray = xstrdup(name);
        }
    }
}

/* Only errno tells a failure from the end. */
static const struct dirent *next_entry(DIR *folder)
{
    errno = 0;
    return readdir(folder);
}

static struct error *list_once(const char *path, struct contents *out)
{
    DIR *folder = opendir(path);
    size_t count = 0;

    if (!folder)
        return error_from_errno("cannot open %s", path);
    for (const struct dirent *entry; (entry = next_entry(folder)) && ++count <= MAX_ENTRIES;)
        add_entry(out, entry->d_name, is_regular(folder, entry));

    struct error *error = errno ? error_from_errno("cannot list %s", path) : NULL;
    closedir(folder);
    TRY(error);
    periods_sort(&out->periods);
    if (count > MAX_ENTRIES)
        return error_with_hint(error_new("%s has more than %d files", path, MAX_ENTRIES),
                               "a store needs a folder of its own");
    return NULL;
}

bool contents_equal(const struct contents *a, const struct contents *b)
{
    if (a->periods.count != b->periods.count)
        return false;
    for (size_t i = 0; i < a->periods.count; i++) {
        const struct period *left = &a->periods.items[i], *right = &b->periods.items[i];

        if (left->first != right->first || left->last != right->last || left->tier != right->tier ||
            left->open != right->open)
            return false;
    }
    return true;
}

/* readdir() may miss a file under both of its names, so it takes two listings that agree. */
struct error *folder_list(const char *path, struct contents *out)
{
    TRY(list_once(path, out));
    for (int count = 1; count < MAX_LISTINGS; count++) {
        SCOPED(contents_free) struct contents earlier = *out;

        *out = (struct contents){0};
        TRY(list_once(path, out));
        if (contents_equal(&earlier, out))
            return NULL;
    }
    return error_with_hint(error_new("the files in %s keep changing", path), "try again");
}

void contents_free(struct contents *contents)
{
    periods_free(&contents->periods);
    free(contents->first_stray);
    vector_for_each (name, &contents->transients)
        free(*name);
    vector_free(&contents->transients);
    *contents = (struct contents){0};
}

static struct error *cannot_use(const char *path)
{
    return error_with_hint(error_from_errno("cannot keep a store in %s", path), HINT_OTHER_FOLDER);
}

static struct error *held_by_another(const struct folder *folder, const char *path)
{
    char text[16] = {0};
    long pid = pread(folder->lock_fd, text, sizeof(text) - 1, 0) > 0 ? strtol(text, NULL, 10) : 0;
    struct error *error = pid ? error_new("%s is being written by process %ld", path, pid)
                              : error_new("%s is being written by another process", path);

    return error_with_hint(error_with_code(error, EBUSY), "stop that one, or " HINT_OTHER_FOLDER);
}

/* The lock file is private, since whoever can open it can hold it. */
static struct error *lock(struct folder *folder, const char *path)
{
    struct stat status;

    folder->lock_fd =
        openat(folder->fd, LOCK_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (folder->lock_fd < 0 && errno != ELOOP)
        return cannot_use(path);
    if (folder->lock_fd < 0 || fstat(folder->lock_fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_nlink != 1 || status.st_size > 16)
        return error_with_hint(error_new("%s/" LOCK_NAME " is not a store's lock", path),
                               "remove it, or " HINT_OTHER_FOLDER);
    if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? held_by_another(folder, path) : cannot_use(path);
    /* Only for the message above, so a full disk may refuse it. */
    dprintf(folder->lock_fd, "%-10d\n", getpid());
    return NULL;
}

/* With the set-group-id bit, new files get the group even after privileges have been dropped. */
static void set_access(struct folder *folder, const char *group_name)
{
    const struct group *group = getgrnam(group_name);
    struct stat status;

    if (fstat(folder->fd, &status) < 0)
        return;

    bool shared = group && (status.st_gid == group->gr_gid ||
                            fchown(folder->fd, (uid_t)-1, group->gr_gid) == 0);
    mode_t mode = shared ? S_ISGID | 0750 : 0700;
    if ((status.st_mode & 07777) != mode && fchmod(folder->fd, mode) < 0)
        fchmod(folder->fd, mode & 0777);
}

static mode_t file_mode(const struct folder *folder, const char *group_name)
{
    const struct group *group = getgrnam(group_name);
    struct stat status;

    if (!group || fstat(folder->fd, &status) < 0)
        return 0600;
    return (status.st_mode & S_ISGID ? status.st_gid : getegid()) == group->gr_gid ? 0640 : 0600;
}

struct error *folder_take(struct folder *folder, const char *path, const char *group,
                          struct contents *out)
{
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return cannot_use(path);
    folder->path = realpath(path, NULL);
    if (!folder->path)
        return cannot_use(path);
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return cannot_use(path);
    TRY(lock(folder, path));
    TRY(folder_list(folder->path, out));
    if (!out->strays)
        set_access(folder, group);
    folder->file_mode = file_mode(folder, group);
    return NULL;
}

void folder_close(struct folder *folder)
{
    free(folder->path);
    auto_close(&folder->lock_fd);
    auto_close(&folder->fd);
    *folder = FOLDER_CLOSED;
}

char *period_path(const char *folder, const struct period *period)
{
    return xasprintf("%s/%s", folder, period_name(period).text);
}
