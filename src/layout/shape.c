#include "layout/shape.h"

#define MAX_NESTING 256

static uint64_t round_up(uint64_t value, uint64_t unit)
{
    /* The search spends its time here, and only a damaged file has another kind of alignment. */
    return likely(!(unit & (unit - 1))) ? (value + unit - 1) & -unit
                                        : (value + unit - 1) / unit * unit;
}

static uint64_t place_member(const struct structure *structure, const struct member *member,
                             uint64_t bit)
{
    uint64_t unit = (uint64_t)MAX(member->alignment, 1) * 8;

    if (!member->is_bit_field)
        return round_up(bit, unit);

    bool packed = structure->is_packed || member->alignment < member->storage_size;
    bool straddles = bit % unit + member->bit_size > (uint64_t)member->storage_size * 8;
    return straddles && !packed ? round_up(bit, unit) : bit;
}

static const struct member *last_member(const struct structure *structure)
{
    return structure && structure->member_count ? &structure->members[structure->member_count - 1]
                                                : NULL;
}

/* Whether it is a flexible array, or ends in one. */
static bool runs_on(const struct member *member)
{
    for (int depth = 0; member && depth < MAX_NESTING; depth++) {
        const struct structure *nested = member->nested;

        if (member->is_flexible)
            return true;
        for (size_t i = 0; nested && nested->is_union && i < nested->member_count; i++)
            if (nested->members[i].is_flexible)
                return true;
        member = last_member(nested);
    }
    return false;
}

/* Fields may use the tail padding of a base that is not plain old data. Where that cannot be told,
 * taking it as plain can only overestimate offsets. */
static uint64_t end_of(const struct member *member, const struct member *next)
{
    uint64_t end = member->bit_offset + member->bit_size;
    const struct member *last = member->kind == MEMBER_BASE ? last_member(member->nested) : NULL;

    if (!last || !member->bit_size)
        return end;
    if (member->nested->members[0].kind != MEMBER_FIELD || (next && next->bit_offset < end))
        return member->bit_offset + round_up(last->bit_offset + last->bit_size, 8);
    return end;
}

struct shape shape_of(const struct structure *structure)
{
    struct shape shape = {structure};
    uint64_t bit = 0;
    bool settled = false;

    for (uint32_t i = 0; i < structure->member_count; i++) {
        const struct member *member = &structure->members[i];

        if (!i || !member->is_bit_field || !member[-1].is_bit_field) {
            vector_push(&shape.blocks, (struct member_block){i});
            settled = false;
        }
        shape.blocks.items[shape.blocks.count - 1].count++;
        settled |= structure->is_union || member->kind != MEMBER_FIELD ||
                   place_member(structure, member, bit) != member->bit_offset;

        uint64_t end = end_of(member, i + 1 < structure->member_count ? member + 1 : NULL);
        bit = MAX(bit, end);
        if (settled) {
            shape.first_free = shape.blocks.count;
            shape.start_bit = bit;
        }
    }

    bool is_open = runs_on(last_member(structure));
    bool hides_more =
        round_up(bit, (uint64_t)MAX(structure->alignment, 1) * 8) / 8 != structure->size;
    shape.end_free = MAX(shape.blocks.count - is_open, shape.first_free);
    shape.limit_bit = is_open || hides_more ? bit : structure->size * 8;
    return shape;
}

void shape_free(struct shape *shape)
{
    vector_free(&shape->blocks);
}

uint64_t shape_place(const struct shape *shape, const uint32_t *order, uint64_t *bit_offsets)
{
    const struct member *members = shape->structure->members;
    uint64_t bit = shape->start_bit;

    for (size_t i = 0; i < shape->blocks.count; i++) {
        struct member_block block = shape->blocks.items[order[i]];

        for (uint32_t m = block.first; m < block.first + block.count; m++) {
            if (order[i] < shape->first_free) {
                bit_offsets[m] = members[m].bit_offset;
            } else {
                bit_offsets[m] = place_member(shape->structure, &members[m], bit);
                bit = bit_offsets[m] + members[m].bit_size;
            }
        }
    }
    return bit;
}

uint64_t shape_size(const struct shape *shape, uint64_t end_bit)
{
    const struct structure *structure = shape->structure;
    uint64_t unit = (uint64_t)MAX(structure->alignment, 1) * 8;
    uint64_t saved = round_up(shape->limit_bit, unit) / 8 - round_up(end_bit, unit) / 8;

    return structure->size - saved;
}

uint32_t shape_block_of(const struct shape *shape, uint32_t member)
{
    uint32_t block = 0;

    while (block + 1 < shape->blocks.count && shape->blocks.items[block + 1].first <= member)
        block++;
    return block;
}

void find_unmoved(const uint32_t *order, size_t count, const uint32_t *weights, bool *stays)
{
    /* By position plus one: the heaviest subsequence that ends there. */
    AUTO_FREE struct chain {
        uint64_t weight;
        size_t previous;
    } *chains = xcalloc(count + 1, sizeof(*chains));
    size_t best = 0;

    for (size_t i = 1; i <= count; i++) {
        for (size_t j = 1; j < i; j++)
            if (order[j - 1] < order[i - 1] && chains[j].weight >= chains[i].weight)
                chains[i] = (struct chain){chains[j].weight, j};
        chains[i].weight += weights ? weights[order[i - 1]] : 1;
        best = chains[i].weight >= chains[best].weight ? i : best;
        stays[i - 1] = false;
    }
    for (; best; best = chains[best].previous)
        stays[order[best - 1]] = true;
}
