/* Which members of a structure can move, and where the compiler would put them in another order. */
#pragma once

#include "base/vector.h"
#include "layout/structure.h"

#define CACHE_LINE 64

/* Members that move as one: a run of bit-fields, or any other member alone. An "order" is an array
 * that holds the index of each block once. */
struct member_block {
    uint32_t first, count;
};

struct shape {
    const struct structure *structure;
    VECTOR(struct member_block) blocks;
    /* Only blocks in [first_free, end_free) can move. Before them are base classes, the vtable
     * pointer, and all up to the last member whose offset its type does not explain. After them is
     * a flexible array. */
    uint32_t first_free, end_free;
    uint64_t start_bit; /* where the first free block can begin */
    uint64_t limit_bit; /* an order that ends later would grow the structure */
};

struct shape shape_of(const struct structure *structure);
void shape_free(struct shape *shape);

/* Fills `bit_offsets`, by member, following the System V ABI. Returns the bit after the last. */
uint64_t shape_place(const struct shape *shape, const uint32_t *order, uint64_t *bit_offsets);

/* The structure's size in bytes, if its members end at `end_bit`. */
uint64_t shape_size(const struct shape *shape, uint64_t end_bit);

uint32_t shape_block_of(const struct shape *shape, uint32_t member);

/* Marks in `stays`, by value, the heaviest rising subsequence of the permutation `order`: what need
 * not be touched to arrive at it. `weights` are by value too; NULL weighs all alike. */
void find_unmoved(const uint32_t *order, size_t count, const uint32_t *weights, bool *stays);
