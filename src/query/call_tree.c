#include "query/call_tree.h"

/* A tree while it grows. Node 0 is above the roots, and a parent comes before its children. */
struct builder {
    const struct catalog *catalog;
    struct record_table edges;      /* struct edge, by node */
    VECTOR(struct call_node) nodes; /* by node */
};

struct edge {
    uint32_t parent;
    string_id function;
};

static struct edge edge_of(const struct builder *builder, uint32_t node)
{
    return ((const struct edge *)builder->edges.records)[node];
}

static struct builder builder_new(const struct catalog *catalog)
{
    struct builder builder = {.catalog = catalog};

    record_table_intern(&builder.edges, &(struct edge){.parent = UINT32_MAX}, sizeof(struct edge));
    vector_extend_to(&builder.nodes, 1);
    return builder;
}

static void builder_free(struct builder *builder)
{
    record_table_free(&builder->edges);
    vector_free(&builder->nodes);
}

/* The node that `frame` leads to from `parent`: a child, or for direct recursion, `parent`. */
static uint32_t step(struct builder *builder, uint32_t parent, struct frame frame)
{
    uint32_t node = parent;

    if (parent && edge_of(builder, parent).function == frame.function)
        builder->nodes.items[node].recursive = true;
    else
        node = record_table_intern(&builder->edges, &(struct edge){parent, frame.function},
                                   sizeof(struct edge));
    if (node == builder->nodes.count) {
        struct call_node added = {
            .name =
                frame.function ? catalog_string(builder->catalog, frame.function) : UNKNOWN_NAME,
            .depth = parent ? builder->nodes.items[parent].depth + 1 : 0,
            .inlined = true,
        };
        vector_push(&builder->nodes, added);
    }
    builder->nodes.items[node].inlined &= (frame.flags & FRAME_INLINED) != 0;
    return node;
}

static int compare_nodes(const void *left, const void *right, void *nodes)
{
    const struct call_node *a = (struct call_node *)nodes + *(const uint32_t *)left;
    const struct call_node *b = (struct call_node *)nodes + *(const uint32_t *)right;

    /* By depth among equals, so that a node is never kept without its parent. */
    return COMPARE(b->total, a->total) ?: COMPARE(a->depth, b->depth) ?: strcmp(a->name, b->name);
}

static bool is_too_light(const struct builder *builder, uint32_t node, struct tree_limits limits)
{
    return (double)builder->nodes.items[node].total <
           limits.min_share * (double)builder->nodes.items[0].total;
}

static struct call_tree lay_out(struct builder *builder, struct tree_limits limits)
{
    AUTO_VECTOR(uint32_t) kept = {0};

    for (uint32_t node = 1; node < builder->nodes.count; node++)
        if (!is_too_light(builder, node, limits))
            vector_push(&kept, node);
    if (kept.count)
        qsort_r(kept.items, kept.count, sizeof(*kept.items), compare_nodes, builder->nodes.items);
    kept.count = MIN(kept.count, limits.max_nodes);

    AUTO_FREE uint32_t *first_child = xcalloc(builder->nodes.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *next_sibling = xcalloc(builder->nodes.count, sizeof(uint32_t));
    for (size_t i = kept.count; i-- > 0;) {
        uint32_t node = kept.items[i], parent = edge_of(builder, node).parent;

        next_sibling[node] = first_child[parent];
        first_child[parent] = node;
    }

    struct call_tree tree = {.pruned = kept.count + 1 < builder->nodes.count};
    for (uint32_t node = first_child[0]; node;) {
        struct call_node placed = builder->nodes.items[node];

        placed.is_first = first_child[edge_of(builder, node).parent] == node;
        placed.is_last = !next_sibling[node];
        vector_push(&tree.nodes, placed);

        uint32_t next = first_child[node];
        for (; !next && node; node = edge_of(builder, node).parent)
            next = next_sibling[node];
        node = next;
    }
    return tree;
}

struct call_tree call_tree_of_callees(const struct stack_weights *weights, string_id function,
                                      struct tree_limits limits)
{
    SCOPED(builder_free) struct builder builder = builder_new(weights->catalog);
    AUTO_FREE uint32_t *node_of = xcalloc(weights->nodes.count, sizeof(*node_of));

    for (uint32_t id = 1; id < weights->nodes.count; id++) {
        uint32_t parent = node_of[weights->nodes.items[id].parent];
        struct frame frame = stack_weights_frame(weights, id);

        if (function && !parent && frame.function != function)
            continue;
        node_of[id] = step(&builder, parent, frame);
        builder.nodes.items[node_of[id]].self += weights->nodes.items[id].self;
    }
    for (uint32_t id = builder.nodes.count - 1; id; id--) {
        struct call_node *node = &builder.nodes.items[id];

        node->total += node->self;
        builder.nodes.items[edge_of(&builder, id).parent].total += node->total;
    }
    return lay_out(&builder, limits);
}

/* Some weight on its way from a call of the function to the root of its stack. */
struct climber {
    uint32_t next; /* in the stacks' tree */
    uint32_t node; /* in the callers' tree */
    uint64_t total, self;
};

typedef VECTOR(struct climber) climber_list;

static climber_list find_climbers(const struct stack_weights *weights, string_id function)
{
    AUTO_FREE uint32_t *innermost = stack_weights_find_innermost(weights, function);
    AUTO_FREE uint64_t *totals = xcalloc(weights->nodes.count, sizeof(*totals));
    climber_list climbers = {0};

    for (uint32_t id = weights->nodes.count - 1; id; id--) {
        uint64_t self = weights->nodes.items[id].self;

        totals[innermost[id]] += self;
        if (totals[id])
            vector_push(&climbers, (struct climber){.next = id, .total = totals[id], .self = self});
    }
    return climbers;
}

/* For each node: the outermost one from which only direct recursion leads to it. */
static uint32_t *find_run_tops(const struct stack_weights *weights)
{
    uint32_t *tops = xcalloc(weights->nodes.count, sizeof(*tops));

    for (uint32_t id = 1; id < weights->nodes.count; id++) {
        uint32_t parent = weights->nodes.items[id].parent;
        bool recurses = parent && stack_weights_frame(weights, parent).function ==
                                      stack_weights_frame(weights, id).function;

        tops[id] = recurses ? tops[parent] : id;
    }
    return tops;
}

/* Moves past one function, and its direct recursion up to `top`. */
static void climb(struct builder *builder, const struct stack_weights *weights, uint32_t top,
                  struct climber *climber)
{
    climber->node = step(builder, climber->node, stack_weights_frame(weights, climber->next));
    if (top != climber->next)
        step(builder, climber->node, stack_weights_frame(weights, top));
    builder->nodes.items[climber->node].total += climber->total;
    builder->nodes.items[climber->node].self += climber->self;
    climber->next = weights->nodes.items[top].parent;
}

struct call_tree call_tree_of_callers(const struct stack_weights *weights, string_id function,
                                      struct tree_limits limits)
{
    SCOPED(builder_free) struct builder builder = builder_new(weights->catalog);
    AUTO_FREE climber_list climbers = find_climbers(weights, function);
    AUTO_FREE uint32_t *run_tops = find_run_tops(weights);
    bool stopped_early = false;

    vector_for_each (climber, &climbers)
        builder.nodes.items[0].total += climber->total;

    /* All climb one level at a time, so that light branches are dropped before they grow. */
    for (size_t depth = 0; climbers.count && depth <= MAX_CALLER_DEPTH; depth++) {
        size_t going_on = 0;

        vector_for_each (climber, &climbers)
            climb(&builder, weights, run_tops[climber->next], climber);
        vector_for_each (climber, &climbers)
            if (climber->next && !is_too_light(&builder, climber->node, limits))
                climbers.items[going_on++] = *climber;
        climbers.count = going_on;
        stopped_early = going_on;
    }

    struct call_tree tree = lay_out(&builder, limits);
    tree.pruned |= stopped_early;
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    vector_free(&tree->nodes);
}
