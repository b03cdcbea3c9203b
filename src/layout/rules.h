/* Constraints, applied to the blocks of one structure. */
#pragma once

#include "layout/constraint.h"
#include "layout/shape.h"

#define NO_RULE UINT32_MAX
#define MAX_GROUPS 64

struct block_rule {
    uint32_t group; /* an index into `groups`, or NO_RULE */
    uint32_t index; /* among all members, that its first must have; or NO_RULE */
};

struct group {
    uint32_t number;   /* the user's */
    uint32_t size;     /* in blocks */
    uint64_t previous; /* a bit for each group that must come before it, however indirectly */
};

struct rules {
    const struct shape *shape;
    struct block_rule *blocks;
    VECTOR(struct group) groups;
    VECTOR(uint32_t) fixed; /* the blocks that have an index, in order of it */
    bool from_user;         /* a constraint named this structure */
};

/* Takes the constraints that name the shape's structure. Fails on an unknown field or group, and on
 * a plain contradiction; a subtle one shows as a search that finds nothing. A struct at the start
 * of a C struct stays there unless a constraint says otherwise, as pointers to the two are often
 * cast. `out` starts zeroed, and is to be freed even after a failure. */
MUST_CHECK struct error *rules_build(const struct shape *shape,
                                     const struct constraint *constraints, size_t count,
                                     struct rules *out);
void rules_free(struct rules *rules);

/* Rearranges `order` towards the rules. Blocks that the shape does not free end up in place; the
 * rest can still be wrong where fixed fields and groups get in each other's way. `scratch` is as
 * long as `order`. */
void rules_enforce(const struct rules *rules, uint32_t *order, uint32_t *scratch);

/* How far `order` is from obeying, in places. */
uint64_t rules_distance(const struct rules *rules, const uint32_t *order);
