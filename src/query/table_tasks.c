/* Rows for what a sample's thread was: its process, cgroup, host, state or label. */
#include "base/map.h"
#include "query/table.h"

/* Adds up by task, or for BY_STATE by state. */
struct adder {
    struct sink sink;
    enum grouping by;
    VECTOR(uint64_t) weights;
};

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct adder *adder = container_of(sink, struct adder, sink);

    for (size_t i = 0; i < count; i++) {
        size_t key = adder->by == BY_STATE ? samples[i].state : samples[i].task;

        vector_extend_to(&adder->weights, key + 1);
        adder->weights.items[key] += samples[i].weight;
    }
    return NULL;
}

static void adder_free(struct adder *adder)
{
    vector_free(&adder->weights);
}

static string_id name_with_id(struct catalog *catalog, string_id name, uint32_t id)
{
    if (!id)
        return name;

    AUTO_FREE char *text =
        xasprintf("%s%s(%u)", catalog_string(catalog, name), name ? " " : "", id);
    return catalog_add_string(catalog, text);
}

string_id task_row_name(struct catalog *catalog, enum grouping by, const char *label, uint32_t key)
{
    if (by == BY_STATE)
        return catalog_add_string(catalog, thread_state_name(key) ?: "");

    struct task task = catalog_task(catalog, key);
    switch (by) {
    case BY_PROCESS:
        return name_with_id(catalog, task.process, task.pid);
    case BY_THREAD:
        return name_with_id(catalog, task.comm, task.tid);
    case BY_CGROUP:
        return task.cgroup;
    case BY_HOST:
        return task.host;
    default:
        return catalog_find_label(catalog, task.labels, label);
    }
}

struct error *table_of_tasks(struct query *query, enum grouping by, const char *label,
                             struct table *out)
{
    struct catalog *catalog = query_catalog(query);
    SCOPED(adder_free) struct adder adder = {.sink = {add_samples}, .by = by};
    SCOPED(map_free) struct map rows = {0}; /* name to index plus one */

    TRY(query_scan(query, NEED_NO_STACKS, &adder.sink));
    *out = (struct table){.by = by, .catalog = catalog};
    for (uint32_t key = 0; key < adder.weights.count; key++) {
        if (!adder.weights.items[key])
            continue;

        string_id name = task_row_name(catalog, by, label, key);
        struct map_entry *entry = map_insert(&rows, name);
        if (!entry->number) {
            struct task task = catalog_task(catalog, by == BY_STATE ? 0 : key);

            vector_push(&out->rows, (struct row){
                                        .name = name ? catalog_string(catalog, name) : NONE_NAME,
                                        .pid = task.pid,
                                        .tid = task.tid,
                                    });
            entry->number = out->rows.count;
        }

        struct row *row = &out->rows.items[entry->number - 1];
        row->total = row->self += adder.weights.items[key];
    }
    table_sort(out);
    return NULL;
}
