/* What a value is known to refer to, and what is still known when it can be either of two. */
#pragma once

#include "layout/field_path.h"

enum referent_kind {
    REFERENT_PENDING, /* not yet worked out, on the way round a loop */
    REFERENT_NUMBER,  /* or a pointer that nothing is known about */
    REFERENT_VOID,    /* declared as a pointer, to nothing in particular */
    REFERENT_MIXED,   /* different things, on different paths or by different casts */
    REFERENT_FRAME,
    REFERENT_IMAGE,  /* the offset is an ELF address */
    REFERENT_THREAD, /* the offset is in the thread's block of variables */
    REFERENT_TABLE,  /* the compiler's constants */
    REFERENT_TYPED,
};

struct referent {
    enum referent_kind kind;
    struct typed_address address; /* has a type only for REFERENT_TYPED */
};

#define UNKNOWN_REFERENT ((struct referent){REFERENT_NUMBER, {.stride = 1}})

/* That of a pointer to `pointee`, which may be NULL. */
struct referent referent_of_pointer(const struct type *pointee);

/* With an offset and any multiple of a stride added. */
struct referent referent_moved(struct referent referent, int64_t offset, uint64_t stride);

/* `is_step` says that `b` comes round a loop, so a change of offset is a walk along an array. */
struct referent referent_merge(struct referent a, struct referent b, bool is_step);

/* Whether it is memory that no struct is known to be in: void, or an array of scalars. */
bool referent_is_raw(struct referent referent);

bool referent_equals(struct referent a, struct referent b);
