/* Which events the daemon samples: a configuration file, or the one shipped for this CPU. */
#pragma once

#include "base/cursor.h"
#include "capture/event_spec.h"
#include "profile/sample.h"

/* A zeroed one is empty. It must be freed after a failure too. */
struct config {
    char *path; /* or NULL */
    struct event_spec events[MAX_EVENTS];
    unsigned lines[MAX_EVENTS]; /* where each event is, from 1 */
    size_t event_count;
};

/* One event a line, and at least one; '#' starts a comment. An error names `path` and the line. */
MUST_CHECK struct error *config_parse(struct bytes text, const char *path, struct config *out);
MUST_CHECK struct error *config_load(const char *path, struct config *out);

/* The path of the file in conf/ that suits this CPU, which the caller frees, or NULL. */
char *config_find_default(void);

void config_free(struct config *config);
