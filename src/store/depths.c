#include "store/depths.h"

struct error *depths_update(struct depths *depths, const struct catalog *catalog)
{
    if (catalog_bytes(catalog) > MAX_SEGMENT_BYTES)
        return error_new("the names and stacks take more than %d MiB",
                         (int)(MAX_SEGMENT_BYTES / MIB));

    vector_extend_to(&depths->stacks, 1);
    for (stack_id id = depths->stacks.count; id < catalog->stacks.count; id++) {
        struct stack stack = catalog_stack(catalog, id);
        struct stack_depth depth = depths->stacks.items[stack.parent];

        if (depth.frames == MAX_STORED_FRAMES)
            return error_new("a stack has more than %d frames", MAX_STORED_FRAMES);
        depth.frames++;
        if (!stack.parent)
            depth.truncated = !!(catalog_frame(catalog, stack.frame).flags & FRAME_TRUNCATED);
        vector_push(&depths->stacks, depth);
    }

    vector_extend_to(&depths->labels, 1);
    for (label_id id = depths->labels.count; id < catalog->labels.count; id++) {
        uint16_t length = depths->labels.items[catalog_label(catalog, id).next];

        if (length == MAX_STORED_LABELS)
            return error_new("a thread has more than %d labels", MAX_STORED_LABELS);
        vector_push(&depths->labels, length + 1);
    }
    return NULL;
}

void depths_free(struct depths *depths)
{
    vector_free(&depths->stacks);
    vector_free(&depths->labels);
}
