/* Fetching files by build id from the servers in $DEBUGINFOD_URLS. */
#pragma once

#include "base/error.h"

enum debuginfod_kind {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

/* The path of the file in libdebuginfod's cache, which the caller frees; or NULL. It blocks while
 * it downloads. `name` is what `notifier` calls the file. */
char *debuginfod_fetch(enum debuginfod_kind kind, const char *build_id, const char *name,
                       const struct notifier *notifier);
