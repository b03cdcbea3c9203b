#include "layout/companions.h"

#include "base/hash.h"

/* In each direction. Further away than this, the cache has moved on. */
#define MAX_BLOCKS 32
#define MAX_BLOCK_REACH 512
#define MAX_IDENTITY_DEPTH 6

struct gathering {
    const struct inference *inference;
    uint32_t at;
    const struct type *record;
    uint64_t object;
    struct access *accesses;
    size_t count;
};

/* Equal for two nodes that were computed alike, as when a pointer is loaded again after a call. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_IDENTITY_DEPTH */
static uint64_t identity(const struct values *values, uint32_t id, int depth)
{
    const struct node *node = &values->nodes.items[id];

    if (depth == MAX_IDENTITY_DEPTH ||
        (node->kind != KIND_SUM && node->kind != KIND_LOAD && node->kind != KIND_NUMBER))
        return id;

    uint64_t hash = hash_word(hash_word(node->kind, node->factor), node->a.offset);
    hash = hash_word(hash, identity(values, node->a.node, depth + 1));
    return hash_word(hash, identity(values, node->b.node, depth + 1));
}

static bool is_indexed_within(const struct verdict *verdict)
{
    for (uint32_t i = verdict->path.record; i < verdict->path.count; i++) {
        if (verdict->path.levels[i].type->kind == TYPE_ARRAY)
            return true;
    }
    return false;
}

/* An index into one of its own members leaves the object the same. */
static uint64_t object_of(const struct inference *inference, uint32_t at,
                          const struct verdict *verdict)
{
    struct value address = inference->values.steps[at].address;
    const struct node *node = &inference->values.nodes.items[address.node];

    if (node->kind == KIND_SUM && is_indexed_within(verdict) &&
        (uint64_t)llabs(node->factor) < MAX(verdict_record(verdict)->size, 9))
        address.node = node->a.node;
    if (address.node < NODE_ENTRY)
        return hash_word(address.node, address.offset - verdict->access.offset);
    return identity(&inference->values, address.node, 0);
}

/* Whether the address at `at` is one of several, as after "find it, or else make it", and that at
 * `other` is among them. */
static bool merges(const struct inference *inference, uint32_t at, uint32_t other)
{
    const struct values *values = &inference->values;
    const struct node *node = &values->nodes.items[values->steps[at].address.node];

    if (node->kind != KIND_MERGE)
        return false;
    for (size_t i = 0; i < inference->graph.blocks.items[node->block].predecessors.count; i++)
        if (values->inputs.items[node->at + i].node == values->steps[other].address.node)
            return true;
    return false;
}

static void add_access(struct gathering *gathering, struct access access)
{
    for (size_t i = 0; i < gathering->count; i++) {
        struct access *known = &gathering->accesses[i];

        if (known->offset == access.offset && known->size == access.size) {
            known->reads |= access.reads;
            known->writes |= access.writes;
            known->is_atomic |= access.is_atomic;
            return;
        }
    }
    if (gathering->count < MAX_PATTERN_ACCESSES)
        gathering->accesses[gathering->count++] = access;
}

static void add_block(struct gathering *gathering, uint32_t id)
{
    const struct inference *inference = gathering->inference;
    const struct block *block = &inference->graph.blocks.items[id];
    uint32_t near = MIN(MAX(gathering->at, block->first), block->end);
    uint32_t end = MIN(block->end, near + MAX_BLOCK_REACH);
    struct verdict verdict;

    for (uint32_t at = near - MIN(near - block->first, MAX_BLOCK_REACH); at < end; at++) {
        judge_operation(inference, at, &verdict);
        if (verdict.outcome == OUTCOME_FIELD && verdict_record(&verdict) == gathering->record &&
            (object_of(inference, at, &verdict) == gathering->object ||
             merges(inference, at, gathering->at)))
            add_access(gathering, verdict.access);
    }
}

/* Compilers put the likelier way first, unless the other stays in a loop. 0 if there is none. */
static uint32_t likeliest_successor(const struct flow_graph *graph, uint32_t id)
{
    const index_list *successors = &graph->blocks.items[id].successors;

    if (!successors->count || successors->count > 2)
        return 0;

    uint32_t first = successors->items[0], last = successors->items[successors->count - 1];
    return graph->blocks.items[last].loop_depth > graph->blocks.items[first].loop_depth ? last
                                                                                        : first;
}

size_t find_companions(const struct inference *inference, uint32_t at,
                       struct access out[MAX_PATTERN_ACCESSES])
{
    const struct block *blocks = inference->graph.blocks.items;
    uint32_t home = inference->graph.block_of[at];
    struct verdict verdict;

    judge_operation(inference, at, &verdict);
    if (verdict.outcome != OUTCOME_FIELD)
        return 0;

    struct gathering gathering = {inference, at, verdict_record(&verdict),
                                  object_of(inference, at, &verdict), out};
    add_access(&gathering, verdict.access);
    add_block(&gathering, home);

    /* What lies outside the instruction's loop runs far less often than it does. */
    uint32_t before = home, after = home, likely = home;
    for (int count = 0; count < MAX_BLOCKS; count++) {
        before = before ? blocks[before].dominator.parent : 0;
        after = after ? blocks[after].post_dominator.parent : 0;
        likely = likely ? likeliest_successor(&inference->graph, likely) : 0;

        uint32_t *ways[] = {&before, &after, &likely};
        for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
            if (*ways[i] == NO_INDEX || *ways[i] == home)
                *ways[i] = 0;
            if (blocks[*ways[i]].loop_depth >= blocks[home].loop_depth)
                add_block(&gathering, *ways[i]);
        }
    }
    return gathering.count;
}
