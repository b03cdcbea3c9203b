/* Opening the very file that a process mapped, when its path may by now lead somewhere else. */
#pragma once

#include <sys/stat.h>

#include "process/procfs.h"
#include "process/roots.h"

/* The mapping's path without the kernel's " (deleted)". The caller frees it. */
char *mapped_file_path(const struct mapping *mapping);

/* Tries the path in the view `root`, the thread's own handles in /proc, and the path in the other
 * views. Returns a descriptor and fills `status`, or returns -1 with errno set: ESTALE if the file
 * was found, but has been rewritten since it was mapped. A file whose ctime is in the future is
 * taken not to have been. */
int mapped_file_open(const struct roots *roots, root_id root, uint32_t tid,
                     const struct mapping *mapping, struct stat *status);

/* For a mapping that is known from a file: the very inode, unchanged since `realtime_ns`, at its
 * path in our own view. Returns a descriptor, or -1. It asks /proc about no process. */
int mapped_file_open_recorded(const struct mapping *mapping, int64_t realtime_ns);
