/* A struct, class or union as plain data.
 *
 * Whoever hands one out (attribution.h) owns it and its strings, and has one object for each
 * distinct definition, however many compilation units repeat it: compare them by address. */
#pragma once

#include "base/compiler.h"

struct declaration {
    const char *file; /* with its compilation directory, or NULL */
    uint32_t line;    /* or 0 */
};

enum member_kind {
    MEMBER_FIELD,
    MEMBER_BASE,   /* a base class, named after it; an empty one has no size */
    MEMBER_VTABLE, /* the pointer that the compiler adds */
};

struct member {
    const char *name; /* "" for an anonymous struct or union */
    const char *type; /* as it would be written without a name: "struct conn *", "char[16]" */
    enum member_kind kind;
    uint64_t bit_offset; /* from the start of the structure */
    uint64_t bit_size;
    uint32_t alignment;    /* in bytes, that it asks for, or less if the structure is packed */
    uint32_t storage_size; /* of a bit-field: the bytes of its declared type. Otherwise 0. */
    bool is_bit_field;
    bool is_flexible;  /* a last member "x[]", "x[0]" or "x[1]", which runs on past the end */
    bool is_anonymous; /* a struct or union whose members are named as if they were ours */
    bool is_atomic;    /* _Atomic, std::atomic or the kernel's atomic_t */
    bool is_volatile;  /* itself or its elements, and not merely what it points to */
    bool is_array;
    bool is_lock; /* a mutex, spin lock or the like, going by its type's name */
    struct declaration declared;
    const struct structure *nested; /* its type, or that of its elements; NULL for other types */
};

struct structure {
    const char *name; /* without "struct"; its typedef's if it has none; qualified in C++ */
    uint64_t size;    /* in bytes */
    uint32_t alignment;
    bool is_union;
    bool is_packed; /* judged by its layout, so false where packing changed nothing */
    bool is_cpp;
    struct declaration declared;
    const struct member *members; /* in order of offset, and then of declaration */
    size_t member_count;
};

/* The first byte of a member, and how many bytes it has a bit in. */
static inline uint64_t member_offset(const struct member *member)
{
    return member->bit_offset / 8;
}

static inline uint64_t member_size(const struct member *member)
{
    return (member->bit_offset + member->bit_size + 7) / 8 - member_offset(member);
}

/* Whether any of `size` bytes at `offset` in the structure are the member's. */
bool member_overlaps(const struct member *member, uint64_t offset, uint64_t size);
