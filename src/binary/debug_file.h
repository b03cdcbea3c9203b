/* Finding a binary again, and finding its separate debug file. */
#pragma once

#include "binary/binary.h"

struct debug_search {
    int root_fd;                    /* a container's or a sysroot's "/", tried first; or OWN_ROOT */
    const char *const *directories; /* searched before /usr/lib/debug; NULL, or ends with NULL */
    bool debuginfod;                /* ask $DEBUGINFOD_URLS, if that is set; this can block */
    const struct notifier *notifier; /* told of downloads; may be NULL */
};

/* The file that had `path` and `id` (see binary_id()) when it was recorded. Another build at that
 * path is never returned; the error says whether the file is gone or was replaced. */
MUST_CHECK struct error *binary_find(const char *path, const char *id,
                                     const struct debug_search *search, struct binary **out);

/* The separate debug file of a build, or NULL: by `id`, then by the .gnu_debuglink of `binary`,
 * which is NULL if the file itself is gone. A file of another build is never returned. */
struct binary *debug_file_find(const char *id, struct binary *binary,
                               const struct debug_search *search);

/* The file that dwz moved the shared parts of `owner`'s DWARF to, or NULL. */
struct binary *debug_file_find_shared(struct binary *owner, const struct debug_search *search);

/* Offers `accept` each file that could be the split unit `name` of `owner`, which was compiled in
 * `directory`. Returns the first that it accepts, or NULL. */
struct binary *debug_file_find_split(const struct binary *owner, const char *directory,
                                     const char *name, const struct debug_search *search,
                                     bool (*accept)(struct binary *file, void *context),
                                     void *context);
