/* A function's instructions, each with the weight that was sampled at it. */
#pragma once

#include "query/object_files.h"

/* A sample counts at one place in a function: in its innermost call. */
struct site_weight {
    uint64_t self;  /* running the function's own instructions, or those inlined into it */
    uint64_t total; /* that, and the calls that it makes */
};

/* A place in the function that was sampled. */
struct site {
    struct frame frame;
    struct site_weight weight;
};

struct listed_instruction {
    uint64_t address; /* in the object's own terms (enum object_kind) */
    struct site_weight weight;
    string_id text;   /* 0 if the code could not be read */
    string_id target; /* the function that it calls or jumps out to, or 0 */
    string_id field;  /* that it accesses, as "conn.fd", or 0; see layout/annotated_fields.h */
    string_id file;   /* within the listed function: for inlined code, the call's */
    uint32_t line;
};

/* One run of code: the function, a part or clone of it, or a function that it was inlined into. */
struct listing {
    object_id object;
    string_id host; /* the function that it was inlined into, or 0 */
    struct site_weight weight;
    struct error *problem; /* why there are only the sampled addresses, or NULL */
    VECTOR(struct listed_instruction) instructions; /* by address */
};

struct listing_request {
    struct catalog *catalog;
    struct object_cache *objects;
    string_id function;
    bool no_inline;
};

/* Lists the run of code around the first of `sites`, which are in order of object and then of
 * lookup address. Returns how many of them lie in it: at least one. */
size_t listing_build(const struct listing_request *request, const struct site *sites, size_t count,
                     struct listing *out);
void listing_free(struct listing *listing);

static inline void site_weight_add(struct site_weight *sum, struct site_weight more)
{
    sum->self += more.self;
    sum->total += more.total;
}
