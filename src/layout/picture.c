#include "layout/picture.h"

#define HOT_SHARE 0.20
#define WARM_SHARE 0.05

const char *heat_name(enum heat heat)
{
    static const char *const names[] = {
        [HEAT_PADDING] = "padding", [HEAT_COLD] = "cold", [HEAT_BESIDE] = "used alongside",
        [HEAT_MILD] = "mild",       [HEAT_WARM] = "warm", [HEAT_HOT] = "hot",
    };

    return names[heat];
}

enum heat field_heat(const struct advice *advice, const struct advised_field *field)
{
    if (!field->weight)
        return field->is_used ? HEAT_BESIDE : HEAT_COLD;

    double share = (double)field->weight / (double)advice->usage->weight;
    return share >= HOT_SHARE ? HEAT_HOT : share >= WARM_SHARE ? HEAT_WARM : HEAT_MILD;
}

stretch_list picture_line(const struct advice *advice, uint64_t line, bool after)
{
    uint64_t line_start = line * CACHE_LINE, line_end = line_start + CACHE_LINE;
    stretch_list list = {0};

    for (size_t i = 0; i < advice->structure->member_count; i++) {
        const struct advised_field *field = &advice->fields[after ? advice->order[i] : i];
        uint64_t bit = after ? field->new_bit_offset : field->member->bit_offset;
        uint64_t start = bit / 8, end = (bit + field->member->bit_size + 7) / 8;

        if (field->member->is_flexible)
            end = MAX(end, (start / CACHE_LINE + 1) * CACHE_LINE);
        if (start < end && start < line_end && end > line_start)
            vector_push(&list,
                        (struct stretch){field, MAX(start, line_start) - line_start,
                                         MIN(end, line_end) - line_start, start >= line_start});
    }
    return list;
}

line_number_list picture_lines(const struct advice *advice, size_t limit)
{
    uint64_t last = (MAX(advice->structure->size, 1) - 1) / CACHE_LINE;
    line_number_list lines = {0};
    size_t distinct = 0;

    vector_push(&lines, last);
    for (uint64_t line = 0; line < (last < limit ? last : 1); line++)
        vector_push(&lines, line);
    for (size_t m = 0; m < advice->structure->member_count; m++) {
        if (advice->fields[m].is_used) {
            vector_push(&lines, field_offset(&advice->fields[m], false) / CACHE_LINE);
            vector_push(&lines, field_offset(&advice->fields[m], true) / CACHE_LINE);
        }
    }
    vector_sort(&lines, compare_uint64);
    vector_for_each (line, &lines)
        if (!distinct || *line != lines.items[distinct - 1])
            lines.items[distinct++] = *line;
    lines.count = distinct;
    return lines;
}
