/* One process's generated code: following its /tmp/perf-PID.map and its jitdump as they grow.
 *
 * Both files are the process's to write, and anyone's to forge. Only a regular file of the
 * process's own user is read, never through a final symbolic link, and only up to a limit. */
#pragma once

#include "process/procfs.h"
#include "profile/sink.h"

#define MAX_PERF_MAP_SIZE (128 * MIB)
#define MAX_JITDUMP_SIZE GIB

struct jit;

/* Asks /proc about `tid` at once, while it is likely to be alive. `object_path` is what the code is
 * called in the profile. A map last written before `started_ns` (monotonic; 0 if that is not known)
 * is an earlier process's. `notifier` hears of files that are skipped, and must outlive the result.
 */
struct jit *jit_new(uint32_t pid, uint32_t tid, int64_t started_ns, const char *object_path,
                    const struct notifier *notifier);
/* Its memory stays until its heirs are freed too. */
void jit_free(struct jit *jit);

/* The generated code that a process was forked with. Zeroed, there is none. */
struct jit_heritage {
    struct jit *from; /* a reference, for jit_free() */
    int64_t forked_ns;
};

/* What a child forked at that time gets from its parent: the parent's `jit`, or if that is NULL,
 * the parent's `own` heritage. `root_fd` is the parent's view. */
struct jit_heritage jit_bequeath(struct jit *jit, struct jit_heritage own, int root_fd,
                                 int64_t forked_ns);

/* Takes the reference. Code that `jit`'s own files do not name is then named as at the fork. */
void jit_inherit(struct jit *jit, struct jit_heritage heritage);

/* Counts its memory in `*bytes`, so that many processes have one limit between them. Call it before
 * anything is read; the count must outlive `jit`. */
void jit_share_limit(struct jit *jit, size_t *bytes);

const char *jit_object_path(const struct jit *jit);

/* Whether a mapping is the one by which a runtime announces its jitdump. */
bool jit_is_dump(const char *path);
void jit_follow_dump(struct jit *jit, int root_fd, const char *path);

/* The name of the code at `address` at that time, or NULL; it lasts as long as `jit`. The files are
 * read again if they may have news of that time. `root_fd` is the process's view. */
const char *jit_find(struct jit *jit, int root_fd, uint64_t address, int64_t time_ns);

/* Gives `sink` a MARK_LATE_NAME for each address that jit_find() could not name, and now can.
 * `is_final` says that the process will write no more, so that a last, open line counts. */
MUST_CHECK struct error *jit_name_late(struct jit *jit, int root_fd, bool is_final,
                                       struct sink *sink);
