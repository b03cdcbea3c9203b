#include "layout/values.h"

#include "layout/evaluation.h"

#define MAX_SIMPLIFYING_PASSES 16

struct builder {
    struct evaluation evaluation;
    size_t locations;
    struct location_set *merged; /* by block: the locations that differ between its ways in */
    struct value *ends;          /* by block and location */
    uint32_t *first_merge;       /* by block: a node, which its other merges follow */
};

static void builder_free(struct builder *builder)
{
    free(builder->merged);
    free(builder->ends);
    free(builder->first_merge);
}

static bool add_all(struct location_set *set, const struct location_set *more)
{
    bool changed = false;

    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++) {
        changed |= (more->words[i] & ~set->words[i]) != 0;
        set->words[i] |= more->words[i];
    }
    return changed;
}

/* A block merges what is written between its dominator and any of its predecessors. */
static void place_merges(struct builder *builder)
{
    struct evaluation *evaluation = &builder->evaluation;
    const struct flow_graph *graph = evaluation->graph;
    const struct block *blocks = graph->blocks.items;
    AUTO_FREE struct location_set *written = xcalloc(graph->blocks.count, sizeof(*written));

    for (evaluation->at = 0; evaluation->at < graph->operations.count; evaluation->at++)
        add_written(evaluation, &written[graph->block_of[evaluation->at]]);

    for (bool changed = true; changed;) {
        changed = false;
        vector_for_each (id, &graph->order) {
            vector_for_each (from, &blocks[*id].predecessors) {
                for (uint32_t up = *from; up != blocks[*id].dominator.parent;
                     up = blocks[up].dominator.parent)
                    changed |= add_all(&builder->merged[*id], &written[up]);
            }
            add_all(&written[*id], &builder->merged[*id]);
        }
    }
}

static void evaluate_block(struct builder *builder, uint32_t id)
{
    struct evaluation *evaluation = &builder->evaluation;
    const struct block *block = &evaluation->graph->blocks.items[id];
    struct value *state = &builder->ends[id * builder->locations];

    evaluation->block = id;
    evaluation->at = block->first;
    evaluation->state = state;
    builder->first_merge[id] = evaluation->values->nodes.count;
    for (size_t location = 0; location < builder->locations; location++) {
        if (!id || block->is_orphan)
            state[location] = add_node(evaluation, (struct node){KIND_OPAQUE, .factor = 1});
        else if (location_set_has(&builder->merged[id], location))
            state[location] = add_node(evaluation, (struct node){KIND_MERGE});
        else
            state[location] =
                builder->ends[block->dominator.parent * builder->locations + location];
    }
    for (; evaluation->at < block->end; evaluation->at++)
        evaluate(evaluation);
}

static void connect_merges(struct builder *builder, uint32_t id)
{
    const struct block *block = &builder->evaluation.graph->blocks.items[id];
    struct values *values = builder->evaluation.values;
    uint32_t node = builder->first_merge[id];

    for (size_t location = 0; !block->is_orphan && location < builder->locations; location++) {
        if (!location_set_has(&builder->merged[id], location))
            continue;
        values->nodes.items[node++].at = values->inputs.count;
        vector_for_each (from, &block->predecessors)
            vector_push(&values->inputs, builder->ends[*from * builder->locations + location]);
    }
}

static void skip_copies(const struct values *values, struct value *value)
{
    while (values->nodes.items[value->node].is_copy) {
        struct value original = values->nodes.items[value->node].a;

        *value = (struct value){original.node, (uint32_t)original.offset + value->offset};
    }
}

/* A register that is saved and restored on one path needs no merge after all. */
static bool find_copy(const struct flow_graph *graph, struct values *values, uint32_t id)
{
    struct node *node = &values->nodes.items[id];
    struct value only = {NO_INDEX};

    for (size_t i = 0; i < graph->blocks.items[node->block].predecessors.count; i++) {
        struct value *input = &values->inputs.items[node->at + i];

        skip_copies(values, input);
        if (input->node == id && !input->offset)
            continue;
        if (input->node >= id ||
            (only.node != NO_INDEX && (only.node != input->node || only.offset != input->offset)))
            return false;
        only = *input;
    }
    node->is_copy = only.node != NO_INDEX;
    node->a = node->is_copy ? only : node->a;
    return node->is_copy;
}

static void remove_copies(const struct flow_graph *graph, struct values *values)
{
    bool changed = true;

    for (int pass = 0; changed && pass < MAX_SIMPLIFYING_PASSES; pass++) {
        changed = false;
        for (uint32_t id = 0; id < values->nodes.count; id++) {
            if (values->nodes.items[id].kind == KIND_MERGE && !values->nodes.items[id].is_copy)
                changed |= find_copy(graph, values, id);
        }
    }
    vector_for_each (node, &values->nodes) {
        skip_copies(values, &node->a);
        skip_copies(values, &node->b);
    }
    vector_for_each (input, &values->inputs)
        skip_copies(values, input);
    for (struct step *step = values->steps; step < values->steps + graph->operations.count;
         step++) {
        for (size_t reg = 0; reg < GENERAL_REGISTERS; reg++)
            skip_copies(values, &step->registers[reg]);
        skip_copies(values, &step->address);
        skip_copies(values, &step->loaded);
    }
}

void values_build(const struct flow_graph *graph, const struct stack_frame *frame,
                  struct values *out)
{
    size_t blocks = graph->blocks.count, locations = GENERAL_REGISTERS + frame->slots.count;
    SCOPED(builder_free)
    struct builder builder = {
        .evaluation = {graph, frame, out},
        .locations = locations,
        .merged = xcalloc(blocks, sizeof(struct location_set)),
        .ends = xcalloc(blocks * locations, sizeof(struct value)),
        .first_merge = xcalloc(blocks, sizeof(uint32_t)),
    };

    *out = (struct values){.steps = xcalloc(graph->operations.count, sizeof(*out->steps))};
    vector_extend_to(&out->nodes, NODE_ENTRY);
    place_merges(&builder);
    vector_for_each (id, &graph->order)
        evaluate_block(&builder, *id);
    vector_for_each (id, &graph->order)
        connect_merges(&builder, *id);
    remove_copies(graph, out);
}

void values_free(struct values *values)
{
    vector_free(&values->nodes);
    vector_free(&values->inputs);
    free(TAKE(values->steps));
}
