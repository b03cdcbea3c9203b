#include "layout/structure.h"

bool member_overlaps(const struct member *member, uint64_t offset, uint64_t size)
{
    uint64_t start = member_offset(member);

    if (offset + size <= start)
        return false;
    return member->is_flexible || (member->bit_size && offset < start + member_size(member));
}
