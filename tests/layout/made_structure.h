/* Structures of plain members, laid out as a compiler would, for tests that need no binary. */
#pragma once

#include <stdio.h>

#include "layout/cost.h"

#define MAX_MADE_MEMBERS 300

/* Start from a zeroed one, and do not move it. Members are called m0, m1 and so on. */
struct made_structure {
    struct structure structure;
    struct member members[MAX_MADE_MEMBERS];
    char names[MAX_MADE_MEMBERS][24];
    uint64_t end;
};

static inline struct member *add_member(struct made_structure *made, uint64_t size,
                                        uint32_t alignment)
{
    struct structure *structure = &made->structure;
    size_t index = structure->member_count++;
    uint64_t offset = (made->end + alignment - 1) / alignment * alignment;

    snprintf(made->names[index], sizeof(made->names[index]), "m%zu", index);
    made->members[index] = (struct member){made->names[index], "char", .bit_offset = offset * 8,
                                           .bit_size = size * 8, .alignment = alignment};
    made->end = offset + size;
    structure->name = "s";
    structure->members = made->members;
    structure->alignment = MAX(structure->alignment, alignment);
    structure->size =
        (made->end + structure->alignment - 1) / structure->alignment * structure->alignment;
    return &made->members[index];
}

/* Of its first 8 bytes at most. */
static inline struct access access_to(const struct made_structure *made, uint32_t member)
{
    return (struct access){member_offset(&made->members[member]),
                           MIN(member_size(&made->members[member]), 8), member};
}
