#include "binary/package.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/vector.h"

#define LISTS_DIRECTORY "var/lib/dpkg/info"
#define MAX_LISTS 100000
#define MAX_LIST_SIZE (64 * MIB)

/* The file in which dpkg lists a package's paths: "NAME.list" or "NAME:ARCHITECTURE.list". */
struct list {
    char *file_name;
    size_t name_length;
    size_t resemblance;
};

struct packages {
    int root_fd;
    bool is_listed;
    VECTOR(struct list) all;
};

struct packages *packages_list(int root_fd)
{
    return xmemdup(&(struct packages){root_fd}, sizeof(struct packages));
}

void packages_free(struct packages *packages)
{
    if (!packages)
        return;
    vector_for_each (list, &packages->all)
        free(list->file_name);
    vector_free(&packages->all);
    free(packages);
}

static const char *without_lib(const char *name)
{
    return starts_with(name, "lib") ? name + 3 : name;
}

/* The longest start that the package's name shares with a part of the path. Packages are mostly
 * named after their files or folders, so this order finds the owner in a few tries. */
static size_t resemblance(const char *package, const char *path)
{
    const char *name = without_lib(package);
    size_t best = 0;

    for (const char *part = path; (part = strchr(part, '/'));) {
        size_t length = 0;

        part = without_lib(part + 1);
        while (part[length] && tolower((unsigned char)part[length]) == name[length])
            length++;
        best = MAX(best, length + (length && !strchr(part, '/'))); /* the file itself says most */

        /* A folder for a version, as in /usr/lib/gcc/x86_64-linux-gnu/12/cc1 of "cpp-12". */
        const char *version = strrchr(package, '-');
        length = strcspn(part, "/");
        if (version && isdigit((unsigned char)*part) && strncmp(version + 1, part, length) == 0)
            best = MAX(best, length + 3);
    }
    return best;
}

/* Among equals the shortest name is the likeliest: "libc6" before "libc6-dev" and "libcap2". */
static int likeliest_first(const void *left, const void *right)
{
    const struct list *a = left, *b = right;
    int order = COMPARE(b->resemblance, a->resemblance);

    order = order ?: COMPARE(a->name_length, b->name_length);
    return order ?: strcmp(a->file_name, b->file_name);
}

static void find_lists(struct packages *out)
{
    int root_fd = out->root_fd;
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
                        (struct list){xstrdup(entry->d_name), strcspn(entry->d_name, ":")});
    }
    closedir(directory);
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
    bool merged = starts_with(path, "/usr/lib") || starts_with(path, "/usr/bin/") ||
                  starts_with(path, "/usr/sbin/");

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
    if (starts_with(package, "linux-image-"))
        return xasprintf("%s-dbg", package);
    return xasprintf("%s-dbgsym", package);
}

char *packages_find_debug(struct packages *packages, const char *path)
{
    SCOPED(buffer_free) struct buffer text = {0};

    /* Proving that nothing owns a file takes every list, and these places hold no package's. */
    static const char *const unpackaged[] = {"/home/", "/root/", "/tmp/", "/usr/local/"};
    for (size_t i = 0; i < ARRAY_SIZE(unpackaged); i++) {
        if (starts_with(path, unpackaged[i]))
            return NULL;
    }
    if (path[0] != '/' || strpbrk(path, "\r\n"))
        return NULL;

    if (!packages->is_listed)
        find_lists(packages);
    packages->is_listed = true;
    vector_for_each (list, &packages->all)
        list->resemblance = resemblance(list->file_name, path);
    vector_sort(&packages->all, likeliest_first);

    vector_for_each (list, &packages->all) {
        if (read_list(packages->root_fd, list, &text) && has_path(buffer_text(&text), path)) {
            AUTO_FREE char *name = xstrdup(list->file_name);

            *strrchr(name, '.') = '\0';
            *strchrnul(name, ':') = '\0';
            return debug_package_of(name);
        }
    }
    return NULL;
}

char *debug_package_for(int root_fd, const char *path)
{
    struct packages *packages = packages_list(root_fd);
    char *name = packages_find_debug(packages, path);

    packages_free(packages);
    return name;
}
