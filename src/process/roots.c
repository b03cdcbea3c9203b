#include "process/roots.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define MAX_OPEN_ROOTS 1024

struct view_paths {
    char namespace[40];
    char directory[40];
};

static struct view_paths view_paths(uint32_t tid)
{
    struct view_paths paths;

    snprintf(paths.namespace, sizeof(paths.namespace), "/proc/%u/ns/mnt", tid);
    snprintf(paths.directory, sizeof(paths.directory), "/proc/%u/root", tid);
    return paths;
}

static bool identify(const char *namespace_path, const char *directory_path,
                     struct root_identity *out)
{
    struct stat namespace, directory;

    if (stat(namespace_path, &namespace) < 0 || stat(directory_path, &directory) < 0)
        return false;
    *out = (struct root_identity){namespace.st_ino, directory.st_dev, directory.st_ino};
    return true;
}

static struct root *find(const struct roots *roots, root_id id)
{
    if (id != OWN_ROOT_ID)
        vector_for_each (root, &roots->open)
            if (root->id == id)
                return root;
    return NULL;
}

static bool find_or_open(struct roots *roots, uint32_t tid, root_id *out)
{
    struct view_paths paths = view_paths(tid);
    struct root_identity identity;

    if (!roots->own.inode && !identify("/proc/self/ns/mnt", "/", &roots->own))
        return false;
    if (!identify(paths.namespace, paths.directory, &identity))
        return false;

    *out = OWN_ROOT_ID;
    if (memcmp(&identity, &roots->own, sizeof(identity)) == 0)
        return true;
    vector_for_each (root, &roots->open) {
        *out = root->id;
        if (memcmp(&identity, &root->identity, sizeof(identity)) == 0)
            return true;
    }

    AUTO_CLOSE int directory = open(paths.directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || roots->open.count == MAX_OPEN_ROOTS)
        return false;
    *out = ++roots->last_id;
    vector_push(&roots->open, (struct root){*out, identity, TAKE_FD(directory),
                                            open(paths.namespace, O_RDONLY | O_CLOEXEC)});
    return true;
}

void roots_follow(struct roots *roots, uint32_t tid, root_id *id)
{
    root_id current;

    if (!find_or_open(roots, tid, &current))
        return;
    roots_acquire(roots, current);
    roots_release(roots, *id);
    *id = current;
}

root_id roots_acquire(struct roots *roots, root_id id)
{
    struct root *root = find(roots, id);

    if (root)
        root->references++;
    return id;
}

static void close_root(const struct root *root)
{
    auto_close(&root->directory_fd);
    auto_close(&root->namespace_fd);
}

void roots_release(struct roots *roots, root_id id)
{
    struct root *root = find(roots, id);

    if (root && --root->references == 0) {
        close_root(root);
        *root = roots->open.items[--roots->open.count];
    }
}

int roots_fd(const struct roots *roots, root_id id)
{
    const struct root *root = find(roots, id);

    return root ? root->directory_fd : OWN_ROOT;
}

void roots_free(struct roots *roots)
{
    vector_for_each (root, &roots->open)
        close_root(root);
    vector_free(&roots->open);
}
