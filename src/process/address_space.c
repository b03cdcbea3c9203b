#include "process/address_space.h"

/* The kernel's default limit on mappings of all kinds. */
#define MAX_REGIONS 65536

static struct code_region describe(const struct mapping *mapping, struct module *module)
{
    struct code_region region = {mapping->start, mapping->start + mapping->size, .owner = module};
    uint64_t elf_address;

    if (!module)
        return region;
    if (module->binary &&
        binary_mapping_address(module->binary, mapping->file_offset, mapping->size, &elf_address)) {
        region.bias = mapping->start - elf_address;
        region.table = module->table;
    } else {
        region.bias = mapping->start - mapping->file_offset;
    }
    return region;
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->regions.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (space->regions.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void address_space_map(struct address_space *space, const struct mapping *mapping,
                       struct module *module)
{
    struct code_region added = describe(mapping, module);
    __auto_type regions = &space->regions;

    vector_reserve(regions, regions->count + 2);
    size_t first = first_ending_after(space, added.start), last = first;
    while (last < regions->count && regions->items[last].start < added.end)
        last++;
    if (added.end <= added.start || (first == last && regions->count >= MAX_REGIONS)) {
        module_release(module);
        return;
    }

    /* The new region, between what is left of those that it overlaps, if there is room. */
    struct code_region parts[3];
    size_t count = 0;
    bool keeps_ends = first < last && regions->count - (last - first) + 3 <= MAX_REGIONS;
    if (keeps_ends && regions->items[first].start < added.start) {
        parts[count] = regions->items[first];
        parts[count].end = added.start;
        module_acquire(parts[count++].owner);
    }
    parts[count++] = added;
    if (keeps_ends && regions->items[last - 1].end > added.end) {
        parts[count] = regions->items[last - 1];
        parts[count].start = added.end;
        module_acquire(parts[count++].owner);
    }

    for (size_t i = first; i < last; i++)
        module_release(regions->items[i].owner);
    memmove(regions->items + first + count, regions->items + last,
            (regions->count - last) * sizeof(added));
    memcpy(regions->items + first, parts, count * sizeof(added));
    regions->count += count - (last - first);
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
    vector_reserve(&to->regions, from->regions.count);
    vector_for_each (region, &from->regions) {
        vector_push(&to->regions, *region);
        module_acquire(region->owner);
    }
}

void address_space_free(struct address_space *space)
{
    vector_for_each (region, &space->regions)
        module_release(region->owner);
    vector_free(&space->regions);
}
