/* Processes' own views of the file system.
 *
 * A process often dies before its samples are read, and /proc/PID/root goes with it. So a view that
 * is not ours is held open for as long as a process in the table refers to it. */
#pragma once

#include "base/vector.h"

/* A mount namespace and a root directory in it. Ids are never reused. */
typedef uint32_t root_id;
#define OWN_ROOT_ID ((root_id)0)

struct root_identity {
    uint64_t namespace_inode;
    uint64_t device;
    uint64_t inode;
};

struct root {
    root_id id;
    struct root_identity identity;
    int directory_fd;
    int namespace_fd; /* without it, the mounts under the directory vanish with the last process */
    size_t references;
};

/* A zeroed one is empty. */
struct roots {
    VECTOR(struct root) open;
    root_id last_id;
    struct root_identity own;
};

/* Moves the reference `*id` to the view that the thread has now, if it is still there to ask. */
void roots_follow(struct roots *roots, uint32_t tid, root_id *id);

/* Returns `id`, with one more reference. */
root_id roots_acquire(struct roots *roots, root_id id);
void roots_release(struct roots *roots, root_id id);

/* For file_open_regular(): OWN_ROOT for our own view, and for one that was released. */
int roots_fd(const struct roots *roots, root_id id);

void roots_free(struct roots *roots);
