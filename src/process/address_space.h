/* The executable mappings of one process, as they are at one moment. A zeroed one is empty. */
#pragma once

#include "process/modules.h"
#include "unwind/unwinder.h"

/* Each region's owner is its module, of which it holds a reference, or NULL for generated code. */
struct address_space {
    VECTOR(struct code_region) regions;
};

/* Replaces whatever lay in the mapping's range, and takes the reference to `module`. The kernel
 * does not report munmap(), so this is also how a closed library goes away. */
void address_space_map(struct address_space *space, const struct mapping *mapping,
                       struct module *module);

/* `to` is empty. */
void address_space_copy(struct address_space *to, const struct address_space *from);

/* Leaves an empty one. */
void address_space_free(struct address_space *space);

static inline struct code_map address_space_code(const struct address_space *space)
{
    return (struct code_map){space->regions.items, space->regions.count};
}
