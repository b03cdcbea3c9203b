/* What the user demands of a struct's order, in BCPI's syntax:
 *
 *     conn::group(fd)=1           fd is in group 1, whose fields stay together in any order
 *     conn::group(read-write)=2   so are the fields from read to write inclusive, in group 2
 *     conn::group(1)<group(2)     group 1 comes before group 2
 *     conn::fixed(header)=0       header is put at index 0
 */
#pragma once

#include "base/error.h"

enum constraint_kind {
    CONSTRAINT_GROUP,  /* `first` to `last` are in group `number` */
    CONSTRAINT_BEFORE, /* group `number` comes before group `later` */
    CONSTRAINT_FIXED,  /* `first` is at index `number` */
};

/* Owns its strings. */
struct constraint {
    enum constraint_kind kind;
    char *text; /* as it was typed */
    char *structure;
    char *first, *last; /* the same name twice for one field; NULL for CONSTRAINT_BEFORE */
    uint32_t number, later;
};

/* Spaces between the parts, and the case of "group" and "fixed", do not matter. `out` starts
 * zeroed, and is to be freed even after a failure. */
MUST_CHECK struct error *constraint_parse(const char *text, struct constraint *out);
void constraint_free(struct constraint *constraint);

/* Whether the user means the structure `name` by `typed`, which may start with "struct " or
 * "class ", and may leave out namespaces and template arguments. */
bool names_structure(const char *typed, const char *name);
