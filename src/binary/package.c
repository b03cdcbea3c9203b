#include "binary/package.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/vector.h"

#define LISTS_DIRECTORY "var/lib/dpkg/info"
#define MAX_LISTS 100000
#define MAX_LIST_SIZE (64 * MIB)

/* The file in which dpkg lists a package's paths: "NAME.list" or "NAME:ARCHITECTURE.list". */
struct list {
    char *file_name;
    size_t resemblance;
};

struct lists {
    VECTOR(struct list) all;
};

static void lists_free(struct lists *lists)
{
    vector_for_each (list, &lists->all)
        free(list->file_name);
    vector_free(&lists->all);
}

/* The longest start that the package's name shares with a part of the path. Packages are mostly
 * named after their files or folders, so this order finds the owner in a few tries. */
static size_t resemblance(const char *package, const char *path)
{
    size_t best = 0;

    for (const char *part = path; (part = strchr(part, '/'));) {
        size_t length = 0;

        part++;
        while (part[length] && tolower((unsigned char)part[length]) == package[length])
            length++;
        best = MAX(best, length);
    }
    return best;
}

/* Among equals the shortest name is the likeliest: "libc6" before "libc6-dev" and "libcap2". */
static int likeliest_first(const void *left, const void *right)
{
    const struct list *a = left, *b = right;
    int order = COMPARE(b->resemblance, a->resemblance);

    order = order ?: COMPARE(strcspn(a->file_name, ":"), strcspn(b->file_name, ":"));
    return order ?: strcmp(a->file_name, b->file_name);
}

static void find_lists(int root_fd, const char *path, struct lists *out)
{
    int fd = openat(root_fd == OWN_ROOT ? AT_FDCWD : root_fd,
                    root_fd == OWN_ROOT ? "/" LISTS_DIRECTORY : LISTS_DIRECTORY,
                    O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (!directory) {
        auto_close(&fd);
        return;
    }
    for (struct dirent *entry; out->all.count < MAX_LISTS && (entry = readdir(directory));) {
        const char *suffix = strrchr(entry->d_name, '.');

        if (suffix && strcmp(suffix, ".list") == 0)
            vector_push(&out->all,
                        (struct list){xstrdup(entry->d_name), resemblance(entry->d_name, path)});
    }
    closedir(directory);
    vector_sort(&out->all, likeliest_first);
}

static bool read_list(int root_fd, const struct list *list, struct buffer *text)
{
    AUTO_FREE char *path = xasprintf("/" LISTS_DIRECTORY "/%s", list->file_name);
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(root_fd, path, FILE_FOLLOW_LINK, &status);

    text->size = 0;
    if (fd < 0 || (uint64_t)status.st_size > MAX_LIST_SIZE)
        return false;

    ssize_t size = read(fd, buffer_reserve(text, status.st_size), status.st_size);
    text->size = MAX(size, 0);
    return size > 0;
}

/* /bin, /sbin and /lib* are links into /usr, and a package may list its files under either. */
static const char *without_usr(const char *path)
{
    bool merged = strncmp(path, "/usr/lib", 8) == 0 || strncmp(path, "/usr/bin/", 9) == 0 ||
                  strncmp(path, "/usr/sbin/", 10) == 0;

    return merged ? path + strlen("/usr") : path;
}

static bool has_path(const char *text, const char *path)
{
    const char *tail = without_usr(path);
    size_t length = strlen(tail);

    for (const char *match = text; (match = strstr(match, tail)); match++) {
        const char *line = match;

        if (match - text >= 4 && without_usr(match - 4) == match)
            line -= 4;
        if ((line == text || line[-1] == '\n') && strcspn(match + length, "\r\n") == 0)
            return true;
    }
    return false;
}

/* Debian builds NAME-dbgsym for every package, but for a few that keep a -dbg of their own. */
static char *debug_package_of(const char *package)
{
    char version[16];

    if (strcmp(package, "libc6") == 0)
        return xstrdup("libc6-dbg");
    if (sscanf(package, "python3.%15[0-9]", version) == 1 ||
        sscanf(package, "libpython3.%15[0-9]", version) == 1)
        return xasprintf("python3.%s-dbg", version);
    if (sscanf(package, "openjdk-%15[0-9]", version) == 1)
        return xasprintf("openjdk-%s-dbg", version);
    if (strncmp(package, "linux-image-", strlen("linux-image-")) == 0)
        return xasprintf("%s-dbg", package);
    return xasprintf("%s-dbgsym", package);
}

char *debug_package_for(int root_fd, const char *path)
{
    SCOPED(lists_free) struct lists lists = {0};
    SCOPED(buffer_free) struct buffer text = {0};

    /* Proving that nothing owns a file takes every list, and these places hold no package's. */
    static const char *const unpackaged[] = {"/home/", "/root/", "/tmp/", "/usr/local/"};
    for (size_t i = 0; i < ARRAY_SIZE(unpackaged); i++) {
        if (strncmp(path, unpackaged[i], strlen(unpackaged[i])) == 0)
            return NULL;
    }
    if (path[0] != '/' || strpbrk(path, "\r\n"))
        return NULL;

    find_lists(root_fd, path, &lists);
    vector_for_each (list, &lists.all) {
        if (read_list(root_fd, list, &text) && has_path(buffer_text(&text), path)) {
            *strrchr(list->file_name, '.') = '\0';
            *strchrnul(list->file_name, ':') = '\0';
            return debug_package_of(list->file_name);
        }
    }
    return NULL;
}
