#include "profile/catalog.h"

/* The slot of the index that holds `stack`, or the free one where it would go. */
static uint32_t *find_branch(const struct record_table *table, struct stack stack)
{
    const struct stack *stacks = table->records;
    uint32_t mask = table->index.capacity - 1;

    for (uint32_t slot = record_hash(&stack, sizeof(stack)) & mask;; slot = (slot + 1) & mask) {
        uint32_t id = table->index.slots[slot] - 1;

        if (id == UINT32_MAX ||
            (stacks[id].parent == stack.parent && stacks[id].frame == stack.frame))
            return &table->index.slots[slot];
    }
}

static void grow_branch_index(struct record_table *table)
{
    const struct stack *stacks = table->records;

    free(table->index.slots);
    table->index.capacity = table->index.capacity ? 2 * table->index.capacity : 64;
    table->index.slots = xcalloc(table->index.capacity, sizeof(*table->index.slots));
    for (stack_id id = 0; id < table->count; id++)
        if (stacks[id].parent + 1 != id)
            *find_branch(table, stacks[id]) = id + 1;
}

stack_id catalog_add_branch(struct catalog *catalog, struct stack stack)
{
    struct record_table *table = &catalog->stacks;

    if (catalog->branch_count >= table->index.capacity / 2)
        grow_branch_index(table);

    uint32_t *slot = find_branch(table, stack);
    if (*slot)
        return *slot - 1;
    if (table->count >= catalog->stack_capacity) {
        catalog->stack_capacity = table->count + table->count / 2 + 64;
        table->records = xreallocarray(table->records, catalog->stack_capacity, sizeof(stack));
    }
    if (stack.parent + 1 != table->count) {
        *slot = table->count + 1;
        catalog->branch_count++;
    }
    ((struct stack *)table->records)[table->count] = stack;
    return table->count++;
}

static void add_empty_entries(struct catalog *catalog)
{
    catalog_add_string(catalog, "");
    catalog_add_object(catalog, (struct object){0});
    catalog_add_frame(catalog, (struct frame){0});
    catalog_add_branch(catalog, (struct stack){0});
    catalog_add_label(catalog, (struct label){0});
    catalog_add_task(catalog, (struct task){0});
}

static void free_entries(struct catalog *catalog)
{
    string_table_free(&catalog->strings);
    record_table_free(&catalog->objects);
    record_table_free(&catalog->frames);
    record_table_free(&catalog->stacks);
    catalog->stack_capacity = catalog->branch_count = 0;
    record_table_free(&catalog->labels);
    record_table_free(&catalog->tasks);
}

struct catalog *catalog_new(void)
{
    struct catalog *catalog = NEW(struct catalog);

    add_empty_entries(catalog);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog)
        free_entries(catalog);
    free(catalog);
}

void catalog_clear(struct catalog *catalog)
{
    free_entries(catalog);
    add_empty_entries(catalog);
    catalog->generation++;
}

size_t catalog_bytes(const struct catalog *catalog)
{
    const size_t index = 2 * sizeof(uint32_t);

    return catalog->strings.bytes + catalog->strings.strings.count * (sizeof(char *) + index) +
           catalog->objects.count * (sizeof(struct object) + index) +
           catalog->frames.count * (sizeof(struct frame) + index) +
           catalog->stacks.count * sizeof(struct stack) + catalog->branch_count * index +
           catalog->labels.count * (sizeof(struct label) + index) +
           catalog->tasks.count * (sizeof(struct task) + index);
}

string_id catalog_add_string(struct catalog *catalog, const char *text)
{
    return string_table_intern(&catalog->strings, text, strlen(text));
}

object_id catalog_add_object(struct catalog *catalog, struct object object)
{
    return record_table_intern(&catalog->objects, &object, sizeof(object));
}

frame_id catalog_add_frame(struct catalog *catalog, struct frame frame)
{
    return record_table_intern(&catalog->frames, &frame, sizeof(frame));
}

label_id catalog_add_label(struct catalog *catalog, struct label label)
{
    return record_table_intern(&catalog->labels, &label, sizeof(label));
}

label_id catalog_add_label_text(struct catalog *catalog, label_id rest, const char *key,
                                const char *value)
{
    struct label label = {.next = rest};

    if (!*key || !*value)
        return rest;
    label.key = catalog_add_string(catalog, key);
    label.value = catalog_add_string(catalog, value);
    return catalog_add_label(catalog, label);
}

task_id catalog_add_task(struct catalog *catalog, struct task task)
{
    return record_table_intern(&catalog->tasks, &task, sizeof(task));
}

stack_id catalog_truncated_root(struct catalog *catalog)
{
    struct frame root = {
        .function = catalog_add_string(catalog, "[truncated]"),
        .flags = FRAME_TRUNCATED | FRAME_RESOLVED,
    };

    return catalog_add_stack(catalog, 0, catalog_add_frame(catalog, root));
}

string_id catalog_find_label(const struct catalog *catalog, label_id labels, const char *key)
{
    while (labels) {
        struct label label = catalog_label(catalog, labels);

        if (strcmp(catalog_string(catalog, label.key), key) == 0)
            return label.value;
        labels = label.next;
    }
    return 0;
}
