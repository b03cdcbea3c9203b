#include "layout/stack_frame.h"

#include "layout/field_path.h"

/* Aligning the stack pointer moves it by an unknown amount. It is given one that keeps the slots
 * below it apart from those above. */
#define REALIGNMENT (1 << 28)
/* Each slot's value is kept for each block, so a function of very many follows fewer slots. */
#define MAX_SLOT_VALUES (2 * MIB)

static int32_t moved(int32_t offset, int64_t distance)
{
    int64_t sum;

    return offset == NO_OFFSET || __builtin_add_overflow(offset, distance, &sum) ||
                   sum != (int32_t)sum
               ? NO_OFFSET
               : sum;
}

static int32_t register_offset(const struct frame_use *use, uint8_t reg)
{
    return reg == RSP ? use->sp : reg == RBP ? use->bp : NO_OFFSET;
}

static int32_t operand_offset(const struct frame_use *use, const struct memory_operand *memory)
{
    return memory->index == OPERAND_NONE
               ? moved(register_offset(use, memory->base), memory->displacement)
               : NO_OFFSET;
}

static int32_t next_sp(const struct frame_use *use, const struct operation *operation)
{
    bool by_constant = operation->source == OPERAND_IMMEDIATE;

    if (!(operation->written & 1U << RSP))
        return use->sp;
    switch (operation->opcode) {
    case OP_CALL:
        return use->sp;
    case OP_PUSH:
        return moved(use->sp, -8);
    case OP_POP:
        return moved(use->sp, 8);
    case OP_LEAVE:
        return moved(use->bp, 8);
    case OP_ADD:
        return by_constant ? moved(use->sp, operation->immediate) : NO_OFFSET;
    case OP_SUBTRACT:
        return by_constant ? moved(use->sp, -operation->immediate) : NO_OFFSET;
    case OP_AND:
        return moved(use->sp, -REALIGNMENT);
    case OP_MOVE:
        return register_offset(use, operation->source);
    case OP_ADDRESS:
        return use->offset;
    default:
        return NO_OFFSET;
    }
}

static struct frame_use after(const struct frame_use *use, const struct operation *operation)
{
    struct frame_use next = {next_sp(use, operation), use->bp};

    if (operation->written & 1U << RBP)
        next.bp = operation->opcode == OP_MOVE && operation->source == RSP ? use->sp : NO_OFFSET;
    return next;
}

/* A compiler keeps the stack pointer the same on every way into a block, so any one will tell.
 * That is not so for rbp, which may hold the address of a variable on only some. */
static void follow_pointers(const struct flow_graph *graph, struct frame_use *uses)
{
    AUTO_FREE struct frame_use *ends = xcalloc(graph->blocks.count, sizeof(*ends));

    for (size_t at = 0; at < graph->operations.count; at++)
        uses[at] = (struct frame_use){NO_OFFSET, NO_OFFSET, NO_OFFSET};
    vector_for_each (id, &graph->order) {
        const struct block *block = &graph->blocks.items[*id];
        struct frame_use use = {*id ? NO_OFFSET : -8, NO_OFFSET};

        vector_for_each (from, &block->predecessors) {
            if (!block->is_orphan && graph->blocks.items[*from].rank < block->rank)
                use = ends[*from];
        }
        for (uint32_t at = block->first; at < block->end; at++) {
            use.offset = operand_offset(&use, &graph->operations.items[at].memory);
            uses[at] = use;
            use = after(&use, &graph->operations.items[at]);
            /* A frame pointer points to the caller's, which was pushed first. */
            if (use.bp != -16)
                use.bp = NO_OFFSET;
        }
        ends[*id] = use;
    }
}

static bool loads_word(const struct operation *operation)
{
    return operation->source == OPERAND_MEMORY && operation->memory.reads &&
           operation->memory.size == 8;
}

static void describe_loads(struct types *types, const struct variables *function,
                           const struct flow_graph *graph, const struct place *place,
                           struct frame_use *uses)
{
    uint8_t reg = place->reg == FRAME_BASE ? function->frame_register : place->reg;
    uint32_t end = flow_graph_seek(graph, place->end);

    for (uint32_t at = flow_graph_seek(graph, place->start); at < end; at++) {
        struct frame_use *use = &uses[at];

        if (use->offset == NO_OFFSET || !loads_word(&graph->operations.items[at]))
            continue;

        int32_t start = moved(reg == CALL_FRAME ? 0 : register_offset(use, reg), place->offset);
        int64_t inside = (int64_t)use->offset - start;
        if (start == NO_OFFSET || inside < 0 || inside >= place->piece_size)
            continue;
        use->is_shared |= place->is_home && place->type->kind != TYPE_POINTER;
        use->pointee = pointee_at(types, place->type, place->piece_offset + inside) ?: use->pointee;
    }
}

uint32_t stack_frame_slot(const struct stack_frame *frame, int32_t offset)
{
    for (uint32_t slot = 0; offset != NO_OFFSET && slot < frame->slots.count; slot++) {
        if (frame->slots.items[slot] == offset)
            return slot;
    }
    return NO_INDEX;
}

static void find_slots(const struct flow_graph *graph, struct stack_frame *frame)
{
    size_t limit = MIN(MAX_SLOTS, MAX_SLOT_VALUES / graph->blocks.count);
    SCOPED(map_free) struct map addressed = {0};

    for (size_t at = 0; at < graph->operations.count; at++) {
        const struct operation *operation = &graph->operations.items[at];

        if (operation->opcode == OP_ADDRESS)
            map_insert(&addressed, frame->uses[at].offset);
        else if (operation->opcode == OP_MOVE && operation->source == RSP)
            map_insert(&addressed, frame->uses[at].sp);
    }
    for (size_t at = 0; at < graph->operations.count; at++) {
        struct frame_use *use = &frame->uses[at];

        if (use->offset == NO_OFFSET || !loads_word(&graph->operations.items[at]))
            continue;
        use->is_shared |= map_find(&addressed, use->offset) != NULL;
        if (!use->is_shared && frame->slots.count < limit &&
            stack_frame_slot(frame, use->offset) == NO_INDEX)
            vector_push(&frame->slots, use->offset);
    }
}

void stack_frame_build(struct types *types, const struct variables *function,
                       const struct flow_graph *graph, struct stack_frame *out)
{
    *out = (struct stack_frame){xcalloc(graph->operations.count, sizeof(*out->uses))};
    follow_pointers(graph, out->uses);
    vector_for_each (place, &function->places) {
        if (place->kind == PLACE_MEMORY)
            describe_loads(types, function, graph, place, out->uses);
    }
    find_slots(graph, out);
}

void stack_frame_free(struct stack_frame *frame)
{
    free(TAKE(frame->uses));
    vector_free(&frame->slots);
}
