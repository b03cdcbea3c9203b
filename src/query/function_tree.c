#include "query/function_tree.h"

struct collector {
    struct sink sink;
    struct function_tree *tree;
    enum tree_root root;
};

static uint32_t object_index(struct function_tree *tree, object_id object)
{
    string_id path = catalog_object(query_catalog(tree->query), object).path;
    struct map_entry *entry = map_insert(&tree->object_of_path, path);

    if (path && !entry->number) {
        entry->number = tree->objects.count;
        vector_push(&tree->objects, path);
    }
    return entry->number;
}

/* A thread may have a function's name, and is still no function. */
static uint32_t add_function(struct function_tree *tree, struct tree_function function)
{
    uint64_t key = (uint64_t)(function.kind == FUNCTION_TASK) << 32 | function.name;
    struct map_entry *entry = map_insert(&tree->function_of_name, key);

    if (!entry->number) {
        entry->number = tree->functions.count;
        vector_push(&tree->functions, function);
    } else if (tree->functions.items[entry->number].kind == FUNCTION_INLINED &&
               function.kind != FUNCTION_INLINED) {
        tree->functions.items[entry->number] = function;
    }
    return entry->number;
}

static enum function_kind kind_of(const struct catalog *catalog, struct frame frame)
{
    uint32_t object = catalog_object(catalog, frame.object).kind;

    if (frame.flags & FRAME_TRUNCATED)
        return FUNCTION_TRUNCATED;
    if (is_kernel_kind(object))
        return FUNCTION_KERNEL;
    if (object == OBJECT_JIT)
        return FUNCTION_JIT;
    if ((frame.flags & FRAME_UNNAMED) ||
        strcmp(catalog_string(catalog, frame.function), UNKNOWN_NAME) == 0)
        return FUNCTION_UNNAMED;
    return frame.flags & FRAME_INLINED ? FUNCTION_INLINED : FUNCTION_NATIVE;
}

static uint32_t function_of(struct function_tree *tree, frame_id id)
{
    vector_extend_to(&tree->function_of_frame, (size_t)id + 1);
    if (!tree->function_of_frame.items[id]) {
        struct catalog *catalog = query_catalog(tree->query);
        struct frame frame = catalog_frame(catalog, id);

        frame.function = frame.function ?: catalog_add_string(catalog, UNKNOWN_NAME);
        tree->function_of_frame.items[id] = add_function(
            tree, (struct tree_function){frame.function, object_index(tree, frame.object),
                                         kind_of(catalog, frame)});
    }
    return tree->function_of_frame.items[id];
}

/* The node that a stack was given under the node `top`, or 0. Most stacks occur under only one. */
static uint32_t recall(const struct function_tree *tree, uint32_t top, stack_id stack)
{
    struct placed_stack first = tree->placed.items[stack];

    if (first.top == top || !first.node)
        return first.node;

    const struct map_entry *entry = map_find(&tree->placed_again, (uint64_t)top << 32 | stack);
    return entry ? entry->number : 0;
}

static void remember(struct function_tree *tree, uint32_t top, stack_id stack, uint32_t node)
{
    if (tree->placed.items[stack].node)
        map_insert(&tree->placed_again, (uint64_t)top << 32 | stack)->number = node;
    else
        tree->placed.items[stack] = (struct placed_stack){top, node};
}

static uint32_t add_stack(struct function_tree *tree, uint32_t top, stack_id stack)
{
    const struct catalog *catalog = query_catalog(tree->query);
    uint32_t node = 0;

    for (; stack && !(node = recall(tree, top, stack));
         stack = catalog_stack(catalog, stack).parent)
        vector_push(&tree->path, stack);
    node = node ?: top;
    while (tree->path.count) {
        stack = tree->path.items[--tree->path.count];

        struct frame_span span =
            resolver_expand(query_resolver(tree->query), catalog_stack(catalog, stack).frame);
        for (size_t i = 0; i < span.count; i++)
            node = catalog_add_stack(tree->nodes, node, function_of(tree, span.frames[i]));
        remember(tree, top, stack, node);
    }
    return node;
}

static uint32_t add_task(struct function_tree *tree, enum tree_root root, task_id id)
{
    vector_extend_to(&tree->top_of_task, (size_t)id + 1);
    if (!tree->top_of_task.items[id]) {
        struct task task = catalog_task(query_catalog(tree->query), id);
        string_id name = root == ROOT_PROCESS ? task.process ?: task.comm : task.comm;

        if (name)
            tree->top_of_task.items[id] = catalog_add_stack(
                tree->nodes, 0, add_function(tree, (struct tree_function){name, 0, FUNCTION_TASK}));
    }
    return tree->top_of_task.items[id];
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    const struct collector *collector = container_of(sink, struct collector, sink);
    struct function_tree *tree = collector->tree;

    vector_extend_to(&tree->placed, query_catalog(tree->query)->stacks.count);
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        uint32_t top = collector->root ? add_task(tree, collector->root, sample->task) : 0;
        uint32_t node = add_stack(tree, top, sample->stack);

        vector_extend_to(&tree->sums, tree->nodes->stacks.count);
        tree->sums.items[node].weight += sample->weight;
        tree->sums.items[node].count += sample->count;
    }
    return NULL;
}

struct error *function_tree_collect(struct query *query, enum tree_root root,
                                    struct function_tree *out)
{
    struct collector collector = {{add_samples}, out, root};

    out->query = query;
    out->nodes = catalog_new();
    vector_extend_to(&out->objects, 1);
    vector_extend_to(&out->functions, 1);
    vector_extend_to(&out->sums, 1);
    return query_scan(query, NEED_ONLY_TASK_NAMES, &collector.sink);
}

void function_tree_free(struct function_tree *tree)
{
    vector_free(&tree->objects);
    vector_free(&tree->functions);
    vector_free(&tree->sums);
    if (tree->nodes)
        catalog_free(tree->nodes);
    map_free(&tree->function_of_name);
    map_free(&tree->object_of_path);
    map_free(&tree->placed_again);
    vector_free(&tree->function_of_frame);
    vector_free(&tree->top_of_task);
    vector_free(&tree->placed);
    vector_free(&tree->path);
    vector_free(&tree->survivors);
}

static uint64_t *find_totals(const struct function_tree *tree)
{
    uint64_t *totals = xcalloc(tree->sums.count, sizeof(*totals));

    for (uint32_t node = tree->sums.count - 1; node; node--) {
        totals[node] += tree->sums.items[node].weight;
        totals[function_tree_node(tree, node).parent] += totals[node];
    }
    return totals;
}

/* The least weight that at most `limit` nodes are heavier than. */
static uint64_t find_threshold(const uint64_t *totals, size_t count, size_t limit)
{
    uint64_t low = 0, high = totals[0];

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        size_t heavier = 0;

        for (size_t node = 0; node < count; node++)
            heavier += totals[node] > middle;
        if (heavier > limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes `moved`, which gives the new node for each that there was until now. */
static void follow_moves(struct function_tree *tree, uint32_t *moved, size_t count)
{
    if (tree->survivors.count) {
        vector_for_each (node, &tree->survivors)
            *node = moved[*node];
        free(moved);
    } else {
        tree->survivors = (typeof(tree->survivors)){moved, count, count};
    }
}

void function_tree_prune(struct function_tree *tree, size_t max_nodes)
{
    size_t count = tree->sums.count;
    if (count <= max_nodes)
        return;

    AUTO_FREE uint64_t *totals = find_totals(tree);
    /* Each node that stays may get one new child. */
    uint64_t threshold = find_threshold(totals, count, max_nodes / 2);
    string_id name = catalog_add_string(query_catalog(tree->query), PRUNED_NAME);
    uint32_t pruned = add_function(tree, (struct tree_function){name, 0, FUNCTION_PRUNED});
    AUTO(catalog) struct catalog *old_nodes = tree->nodes;
    AUTO_FREE struct node_sum *old_sums = tree->sums.items;
    uint32_t *moved = xcalloc(count, sizeof(*moved));

    tree->nodes = catalog_new();
    tree->sums = (typeof(tree->sums)){0};
    tree->pruned_weight = 0;
    vector_push(&tree->sums, old_sums[0]);
    for (uint32_t id = 1; id < count; id++) {
        struct stack old = catalog_stack(old_nodes, id);
        uint32_t function = totals[id] > threshold ? old.frame : pruned;
        bool parent_stays = !old.parent || totals[old.parent] > threshold;

        moved[id] = parent_stays ? catalog_add_stack(tree->nodes, moved[old.parent], function)
                                 : moved[old.parent];
        vector_extend_to(&tree->sums, tree->nodes->stacks.count);
        tree->sums.items[moved[id]].weight += old_sums[id].weight;
        tree->sums.items[moved[id]].count += old_sums[id].count;
        tree->pruned_weight += function == pruned ? old_sums[id].weight : 0;
    }
    follow_moves(tree, moved, count);
}

uint32_t function_tree_find(const struct function_tree *tree, stack_id stack)
{
    uint32_t node = stack < tree->placed.count ? recall(tree, 0, stack) : 0;

    return tree->survivors.count ? tree->survivors.items[node] : node;
}

uint32_t function_tree_leaf_object(struct function_tree *tree, stack_id stack)
{
    const struct catalog *catalog = query_catalog(tree->query);

    return object_index(tree, catalog_frame(catalog, catalog_stack(catalog, stack).frame).object);
}
