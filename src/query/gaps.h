/* Which objects lack names or lines where it matters, and what would supply them. */
#pragma once

#include "query/weights.h"

/* Only the heaviest gaps are worth the search for a package. */
#define MAX_GAPS 8

enum remedy {
    REMEDY_PACKAGE, /* install `package` */
    REMEDY_REBUILD, /* no package owns it, and it has no debug information */
    REMEDY_FIND,    /* the file is gone or was replaced */
    REMEDY_JIT_MAP, /* the runtime did not describe its generated code */
};

struct gap {
    const char *path; /* the catalog's */
    enum remedy remedy;
    char *package; /* or NULL */
};

/* A zeroed list is empty. */
struct gaps {
    VECTOR(struct gap) list;
    struct packages *packages; /* private */
};

/* Heaviest first. `weights` were collected from `query`, with NEED_NAMES. */
struct gaps gaps_find(const struct query *query, const struct stack_weights *weights);

/* Adds an object that is known to lack something, unless nothing would help or the list is full. */
void gaps_add(struct gaps *gaps, const struct query *query, object_id id);

void gaps_free(struct gaps *gaps);
