#include "layout/dominators.h"

/* The graph as it is, or reversed. Reversed, block 0 stands for the exit. */
struct direction {
    struct flow_graph *graph;
    bool reversed;
    index_list exits;
    index_list order;
    uint32_t *rank;
};

static void direction_free(struct direction *direction)
{
    vector_free(&direction->exits);
    vector_free(&direction->order);
    free(direction->rank);
}

static const index_list *edges_from(const struct direction *direction, uint32_t id)
{
    const struct block *block = &direction->graph->blocks.items[id];

    if (!direction->reversed)
        return &block->successors;
    return id ? &block->predecessors : &direction->exits;
}

static struct tree_position *position(const struct direction *direction, uint32_t id)
{
    struct block *block = &direction->graph->blocks.items[id];

    return direction->reversed ? &block->post_dominator : &block->dominator;
}

static void order_blocks(struct direction *direction)
{
    size_t count = direction->graph->blocks.count;
    AUTO_FREE uint32_t *followed = xcalloc(count, sizeof(*followed)); /* edges so far, plus one */
    AUTO_FREE index_list path = {0};
    AUTO_FREE index_list finished = {0};

    vector_push(&path, 0);
    followed[0] = 1;
    while (path.count) {
        uint32_t id = path.items[path.count - 1];
        const index_list *edges = edges_from(direction, id);

        if (followed[id] > edges->count) {
            vector_push(&finished, id);
            path.count--;
            continue;
        }

        uint32_t next = edges->items[followed[id]++ - 1];
        if (!followed[next]) {
            followed[next] = 1;
            vector_push(&path, next);
        }
    }

    direction->rank = xreallocarray(NULL, count, sizeof(*direction->rank));
    memset(direction->rank, 0xff, count * sizeof(*direction->rank));
    while (finished.count--) {
        direction->rank[finished.items[finished.count]] = direction->order.count;
        vector_push(&direction->order, finished.items[finished.count]);
    }
}

static uint32_t common_ancestor(const struct direction *direction, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (direction->rank[a] > direction->rank[b])
            a = position(direction, a)->parent;
        else
            b = position(direction, b)->parent;
    }
    return a;
}

/* Cooper, Harvey and Kennedy's iteration. */
static void find_parents(const struct direction *direction)
{
    for (uint32_t id = 0; id < direction->graph->blocks.count; id++)
        position(direction, id)->parent = NO_INDEX;

    for (bool changed = true; changed;) {
        changed = false;
        vector_for_each (id, &direction->order) {
            vector_for_each (next, edges_from(direction, *id)) {
                uint32_t *parent = &position(direction, *next)->parent;
                uint32_t old = *parent;

                if (*next)
                    *parent = old == NO_INDEX ? *id : common_ancestor(direction, old, *id);
                changed |= *parent != old;
            }
        }
    }
}

/* A parent comes before its children in the order, so neither pass needs a stack. */
static void number_tree(const struct direction *direction)
{
    const index_list *order = &direction->order;
    AUTO_FREE uint32_t *size = xcalloc(direction->graph->blocks.count, sizeof(*size));

    for (size_t i = order->count; i-- > 1;)
        size[position(direction, order->items[i])->parent] += ++size[order->items[i]];

    /* Until all of a block's children have been placed, its `end` is where the next one goes. */
    *position(direction, 0) = (struct tree_position){NO_INDEX, 1, 2};
    for (size_t i = 1; i < order->count; i++) {
        struct tree_position *own = position(direction, order->items[i]);
        struct tree_position *parent = position(direction, own->parent);

        own->enter = parent->end;
        own->end = own->enter + 1;
        parent->end += size[order->items[i]];
    }
}

/* A loop is its header, and what reaches a jump back to that without passing it. */
static void deepen_loop(struct flow_graph *graph, uint32_t header, uint32_t *last_header)
{
    struct block *blocks = graph->blocks.items;
    AUTO_FREE index_list pending = {0};

    vector_for_each (id, &blocks[header].predecessors) {
        if (tree_contains(&blocks[header].dominator, &blocks[*id].dominator))
            vector_push(&pending, *id);
    }
    while (pending.count) {
        uint32_t id = pending.items[--pending.count];

        if (last_header[id] == header)
            continue;
        last_header[id] = header;
        blocks[id].loop_depth++;
        for (size_t i = 0; id != header && i < blocks[id].predecessors.count; i++)
            vector_push(&pending, blocks[id].predecessors.items[i]);
    }
}

void find_dominators(struct flow_graph *graph)
{
    SCOPED(direction_free) struct direction forward = {graph};
    SCOPED(direction_free) struct direction backward = {graph, true};
    AUTO_FREE uint32_t *last_header = xcalloc(graph->blocks.count, sizeof(*last_header));

    order_blocks(&forward);
    find_parents(&forward);
    number_tree(&forward);
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        graph->blocks.items[id].rank = forward.rank[id];

    vector_for_each (id, &forward.order) {
        vector_push(&graph->order, *id);
        deepen_loop(graph, *id, last_header);
        if (graph->blocks.items[*id].leaves)
            vector_push(&backward.exits, *id);
    }
    order_blocks(&backward);
    find_parents(&backward);
    number_tree(&backward);
}
