#include "layout/flow_graph.h"

#include "base/affix.h"
#include "layout/dominators.h"
#include "layout/jump_table.h"

uint32_t flow_graph_seek(const struct flow_graph *graph, uint64_t elf_address)
{
    size_t low = 0, high = graph->operations.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (graph->operations.items[middle].address < elf_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t elf_address)
{
    uint32_t at = flow_graph_seek(graph, elf_address);

    return at < graph->operations.count && graph->operations.items[at].address == elf_address
               ? at
               : NO_INDEX;
}

static bool decode(const struct binary *binary, const struct variables *function,
                   struct flow_graph *graph)
{
    vector_for_each (range, &function->ranges) {
        struct cursor whole = cursor_over(binary_bytes_at(binary, range->start));
        struct cursor in = cursor_take(&whole, range->end - range->start);

        while (in.left && graph->operations.count < MAX_OPERATIONS) {
            struct operation operation =
                operation_decode((struct bytes){in.next, in.left}, range->end - in.left);

            vector_push(&graph->operations, operation);
            cursor_skip(&in, operation.length);
        }
        if (in.left || cursor_failed(&in))
            return false;
    }
    return true;
}

/* Those that compilers call of their own accord, and so often leave undescribed. */
static bool is_known_not_to_return(const char *name)
{
    static const char *const starts[] = {
        "__assert_fail", "__cxa_rethrow", "__cxa_throw",    "__stack_chk_fail", "_Unwind_Resume",
        "abort@",        "exit@",         "std::terminate", "std::__throw_",
    };

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (starts_with(name, starts[i]))
            return true;
    }
    return false;
}

static void describe_calls(struct program *program, const struct variables *function,
                           struct flow_graph *graph)
{
    vector_for_each (each, &graph->operations) {
        struct symbol symbol;

        if (each->opcode != OP_CALL)
            continue;

        struct call *call = NEW(struct call);
        call->signature =
            program_callee(program, function, each->address + each->length, each->target);
        if (!call->signature.result && each->target &&
            symbols_find(program->symbols, each->target, &symbol)) {
            call->signature.never_returns = is_known_not_to_return(symbol.name);
            call->finds_thread_block = starts_with(symbol.name, "__tls_get_addr");
        }
        map_insert(&graph->calls, each - graph->operations.items)->pointer = call;
    }
}

static bool falls_through(const struct flow_graph *graph, uint32_t at)
{
    const struct operation *operation = &graph->operations.items[at];
    const struct call *call = operation->opcode == OP_CALL ? map_get(&graph->calls, at) : NULL;

    return operation->opcode < OP_JUMP && !(call && call->signature.never_returns) &&
           at + 1 < graph->operations.count &&
           operation[1].address == operation->address + operation->length;
}

static uint32_t jump_target(const struct flow_graph *graph, const struct operation *operation)
{
    return operation->opcode == OP_BRANCH || operation->opcode == OP_JUMP
               ? flow_graph_find(graph, operation->target)
               : NO_INDEX;
}

static void split_into_blocks(struct flow_graph *graph, const jump_tables *tables, uint32_t entry)
{
    size_t count = graph->operations.count;
    AUTO_FREE bool *starts = xcalloc(count + 1, sizeof(*starts));
    bool in_padding = false;

    starts[0] = starts[entry] = true;
    vector_for_each (table, tables)
        vector_for_each (target, &table->targets)
            starts[*target] = true;
    for (uint32_t at = 0; at < count; at++) {
        const struct operation *operation = &graph->operations.items[at];
        uint32_t target = jump_target(graph, operation);

        if (target != NO_INDEX)
            starts[target] = true;
        starts[at] |= in_padding && operation->opcode != OP_NOP;
        in_padding = (in_padding && operation->opcode == OP_NOP) || !falls_through(graph, at);
        starts[at + 1] |= operation->opcode == OP_BRANCH || !falls_through(graph, at);
    }

    graph->block_of = xcalloc(count, sizeof(*graph->block_of));
    vector_push(&graph->blocks, (struct block){0});
    for (uint32_t at = 0; at < count; at++) {
        if (starts[at])
            vector_push(&graph->blocks, (struct block){at});
        graph->block_of[at] = graph->blocks.count - 1;
        graph->blocks.items[graph->blocks.count - 1].end = at + 1;
    }
}

static void add_edge(struct flow_graph *graph, uint32_t from, uint32_t to)
{
    index_list *successors = &graph->blocks.items[from].successors;

    vector_for_each (successor, successors) {
        if (*successor == to)
            return;
    }
    vector_push(successors, to);
}

static void add_edges(struct flow_graph *graph, const jump_tables *tables)
{
    for (uint32_t id = 1; id < graph->blocks.count; id++) {
        struct block *block = &graph->blocks.items[id];
        const struct operation *last = &graph->operations.items[block->end - 1];
        uint32_t target = jump_target(graph, last);

        if (falls_through(graph, block->end - 1))
            add_edge(graph, id, id + 1);
        if (target != NO_INDEX)
            add_edge(graph, id, graph->block_of[target]);
        else
            block->leaves = last->opcode >= OP_BRANCH && last->opcode <= OP_RETURN;
    }
    vector_for_each (table, tables) {
        uint32_t hub = graph->blocks.count;

        vector_push(&graph->blocks, (struct block){0});
        vector_for_each (jump, &table->jumps) {
            add_edge(graph, graph->block_of[*jump], hub);
            graph->blocks.items[graph->block_of[*jump]].leaves = false;
        }
        vector_for_each (target, &table->targets)
            add_edge(graph, hub, graph->block_of[*target]);
    }
}

/* Gives predecessors to what can be reached from `root` and has not been yet. Edges into code that
 * was reached before are dropped: what is known there does not depend on an orphan's unknowns. */
static void reach_from(struct flow_graph *graph, uint32_t root, uint32_t *root_of)
{
    AUTO_FREE index_list pending = {0};

    add_edge(graph, 0, root);
    vector_push(&graph->blocks.items[root].predecessors, 0);
    root_of[root] = root;
    vector_push(&pending, root);
    while (pending.count) {
        uint32_t id = pending.items[--pending.count];
        index_list *successors = &graph->blocks.items[id].successors;
        size_t kept = 0;

        vector_for_each (successor, successors) {
            if (!root_of[*successor]) {
                root_of[*successor] = root;
                vector_push(&pending, *successor);
            }
            if (root_of[*successor] == root) {
                vector_push(&graph->blocks.items[*successor].predecessors, id);
                successors->items[kept++] = *successor;
            }
        }
        successors->count = kept;
    }
}

static bool is_padding(const struct flow_graph *graph, const struct block *block)
{
    for (uint32_t at = block->first; at < block->end; at++) {
        uint8_t opcode = graph->operations.items[at].opcode;

        if (opcode != OP_NOP && opcode != OP_TRAP)
            return false;
    }
    return true;
}

static void link_blocks(struct flow_graph *graph, uint32_t entry_block)
{
    AUTO_FREE uint32_t *root_of = xcalloc(graph->blocks.count, sizeof(*root_of));

    reach_from(graph, entry_block, root_of);
    for (uint32_t id = 1; id < graph->blocks.count; id++) {
        if (!root_of[id] && !is_padding(graph, &graph->blocks.items[id])) {
            graph->blocks.items[id].is_orphan = true;
            reach_from(graph, id, root_of);
        }
    }
}

bool flow_graph_build(struct program *program, const struct variables *function,
                      struct flow_graph *out)
{
    uint32_t entry =
        decode(program->binary, function, out) ? flow_graph_find(out, function->entry) : NO_INDEX;

    if (entry == NO_INDEX)
        return false;

    SCOPED(jump_tables_free) jump_tables tables = jump_tables_find(out, program->binary);
    describe_calls(program, function, out);
    split_into_blocks(out, &tables, entry);
    add_edges(out, &tables);
    link_blocks(out, out->block_of[entry]);
    find_dominators(out);
    return true;
}

void flow_graph_free(struct flow_graph *graph)
{
    vector_for_each (block, &graph->blocks) {
        vector_free(&block->successors);
        vector_free(&block->predecessors);
    }
    map_for_each (entry, &graph->calls)
        free(entry->pointer);
    map_free(&graph->calls);
    vector_free(&graph->operations);
    vector_free(&graph->blocks);
    vector_free(&graph->order);
    free(TAKE(graph->block_of));
}
