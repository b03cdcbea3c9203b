#include "layout/jump_table.h"

#define MAX_LOAD_DISTANCE 32 /* instructions between reading an entry and jumping to it */
#define MAX_BASE_DISTANCE 20000
#define MAX_TABLES 1024
#define MAX_ENTRIES 4096

/* The instruction that reads the jump's target from an array, or NO_INDEX. */
static uint32_t find_load(const struct operation *operations, uint32_t jump)
{
    uint16_t wanted = operations[jump].read;

    if (operations[jump].source == OPERAND_MEMORY)
        return jump;
    for (uint32_t at = jump; at-- > jump - MIN(jump, MAX_LOAD_DISTANCE);) {
        const struct operation *each = &operations[at];

        if (!(each->written & wanted) || !is_register(each->destination))
            continue;
        if (each->memory.reads)
            return at;
        wanted = (wanted & ~each->written) | each->read;
    }
    return NO_INDEX;
}

/* The address where an entry leads, or 0. Entries of 4 bytes count from the table. */
static uint64_t read_entry(struct cursor *in, uint64_t table, size_t size)
{
    uint64_t target = size == 8 ? cursor_u64(in) : table + (int32_t)cursor_u32(in);

    return cursor_failed(in) ? 0 : target;
}

static bool leads_into(const struct flow_graph *graph, const struct binary *binary, uint64_t table,
                       size_t entry_size)
{
    struct cursor in = cursor_over(binary_bytes_at(binary, table));

    return flow_graph_find(graph, read_entry(&in, table, entry_size)) != NO_INDEX;
}

/* The table's address is often put in its register long before, outside a loop. Returns 0 if it
 * is not found. */
static uint64_t find_table(const struct flow_graph *graph, const struct binary *binary,
                           uint32_t load)
{
    const struct memory_operand *entry = &graph->operations.items[load].memory;

    if (entry->index == OPERAND_NONE || (entry->size != 4 && entry->size != 8))
        return 0;
    if (entry->base == OPERAND_NONE)
        return leads_into(graph, binary, entry->displacement, entry->size) ? entry->displacement
                                                                           : 0;
    for (uint32_t at = load; at-- > load - MIN(load, MAX_BASE_DISTANCE);) {
        const struct operation *each = &graph->operations.items[at];

        if (each->opcode == OP_ADDRESS && each->memory.base == BASE_REGISTER_IMAGE &&
            (each->destination == entry->base || each->destination == entry->index) &&
            leads_into(graph, binary, each->memory.displacement, entry->size))
            return each->memory.displacement;
    }
    return 0;
}

/* Nothing gives a table's length, but it ends at the next, or where it leaves the function. */
static void read_targets(const struct flow_graph *graph, const struct binary *binary,
                         const struct map *starts, struct jump_table *table)
{
    const struct operation *operations = graph->operations.items;
    size_t size = operations[find_load(operations, table->jumps.items[0])].memory.size;
    struct cursor in = cursor_over(binary_bytes_at(binary, table->address));

    do {
        uint32_t target = flow_graph_find(graph, read_entry(&in, table->address, size));

        if (target == NO_INDEX)
            return;
        vector_push(&table->targets, target);
    } while (table->targets.count < MAX_ENTRIES &&
             !map_find(starts, table->address + table->targets.count * size));
}

jump_tables jump_tables_find(const struct flow_graph *graph, const struct binary *binary)
{
    SCOPED(map_free) struct map starts = {0}; /* to an index plus one */
    jump_tables tables = {0};

    vector_reserve(&tables, 1);
    for (uint32_t at = 0; at < graph->operations.count && tables.count < MAX_TABLES; at++) {
        const struct operation *jump = &graph->operations.items[at];

        if (jump->opcode != OP_JUMP || jump->target)
            continue;

        uint32_t load = find_load(graph->operations.items, at);
        uint64_t address = load == NO_INDEX ? 0 : find_table(graph, binary, load);
        if (!address)
            continue;

        struct map_entry *entry = map_insert(&starts, address);
        if (!entry->number) {
            vector_push(&tables, (struct jump_table){address});
            entry->number = tables.count;
        }
        vector_push(&tables.items[entry->number - 1].jumps, at);
    }
    vector_for_each (table, &tables)
        read_targets(graph, binary, &starts, table);
    return tables;
}

void jump_tables_free(jump_tables *tables)
{
    vector_for_each (table, tables) {
        vector_free(&table->jumps);
        vector_free(&table->targets);
    }
    vector_free(tables);
}
