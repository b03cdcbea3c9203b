/* Putting a new recording at a path without destroying what is there, and taking that back. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* What the name of a temporary file starts with. Six more characters follow. */
#define TEMPORARY_PREFIX ".perch-"

/* A file is built under a temporary name and then moved into place, so that `path` never names a
 * half-made one. Start from a zeroed placement. */
struct placement {
    char *path;
    char *temporary; /* until it is installed */
    char *earlier;   /* the new name of the file that was at `path`, or NULL */
    dev_t device;
    ino_t inode;
};

/* Checks that `path` can take a recording, and creates an empty `temporary` of mode 0600. */
MUST_CHECK struct error *placement_prepare(struct placement *placement, const char *path);

/* Takes the regular file at `path` as if it had been installed. */
MUST_CHECK struct error *placement_adopt(struct placement *placement, const char *path);

/* Renames an earlier file along with SQLite's side files, and moves the new one into place. */
MUST_CHECK struct error *placement_install(struct placement *placement);

/* Whether `path` still names the new file. Another recorder may have renamed it since. */
bool placement_is_current(const struct placement *placement);

/* For when the side files no longer hold anything. */
void placement_remove_side_files(const struct placement *placement);

/* Removes the new file, and gives an earlier one its name back. */
void placement_undo(struct placement *placement);

void placement_free(struct placement *placement);
