#include "profile/catalog.h"

static void add_empty_entries(struct catalog *catalog)
{
    catalog_add_string(catalog, "");
    catalog_add_object(catalog, (struct object){0});
    catalog_add_frame(catalog, (struct frame){0});
    catalog_add_stack(catalog, 0, 0);
    catalog_add_label(catalog, (struct label){0});
    catalog_add_task(catalog, (struct task){0});
}

static void free_entries(struct catalog *catalog)
{
    string_table_free(&catalog->strings);
    record_table_free(&catalog->objects);
    record_table_free(&catalog->frames);
    record_table_free(&catalog->stacks);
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
           catalog->stacks.count * (sizeof(struct stack) + index) +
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
