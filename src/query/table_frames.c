/* Rows for functions, lines and objects. */
#include "base/map.h"
#include "query/table.h"

struct frame_weight {
    uint64_t self;
    uint64_t total; /* with recursion counted again: good only for ranking */
    uint32_t row;
};

/* Lets the tree be walked downwards. */
struct link {
    uint32_t first_child, next_sibling;
};

string_id frame_row_name(struct catalog *catalog, enum grouping by, struct frame frame)
{
    string_id name = frame.function;

    if (by == BY_OBJECT && !(frame.flags & FRAME_TRUNCATED))
        name = catalog_object(catalog, frame.object).path;
    if (by == BY_LINE && frame.file && frame.line) {
        AUTO_FREE char *text = xasprintf("%s:%u", catalog_string(catalog, frame.file), frame.line);
        name = catalog_add_string(catalog, text);
    }
    return name ?: catalog_add_string(catalog, UNKNOWN_NAME);
}

static struct frame_weight *weigh_frames(const struct stack_weights *weights)
{
    struct frame_weight *frames = xcalloc(weights->catalog->frames.count, sizeof(*frames));

    for (uint32_t id = 1; id < weights->nodes.count; id++) {
        const struct weighted_node *node = &weights->nodes.items[id];

        frames[node->frame].self += node->self;
        frames[node->frame].total += node->total;
    }
    return frames;
}

/* Makes the rows, with everything but their totals, and gives each frame its row. */
static void assign_rows(struct table *table, struct catalog *catalog, struct frame_weight *frames)
{
    SCOPED(map_free) struct map rows = {0};    /* name to index plus one */
    SCOPED(map_free) struct map objects = {0}; /* row and path to whether they were counted */
    AUTO_FREE struct frame_weight *heaviest = xcalloc(catalog->frames.count, sizeof(*heaviest));

    vector_reserve(&table->rows, catalog->frames.count);
    for (frame_id id = 0; id < catalog->frames.count; id++) {
        if (!frames[id].total)
            continue;

        struct frame frame = catalog_frame(catalog, id);
        string_id name = frame_row_name(catalog, table->by, frame);
        struct map_entry *entry = map_insert(&rows, name);
        if (!entry->number) {
            vector_push(&table->rows, (struct row){.name = catalog_string(catalog, name),
                                                   .always_inlined = true});
            entry->number = table->rows.count;
        }

        uint64_t index = frames[id].row = entry->number - 1;
        struct row *row = &table->rows.items[index];
        string_id path = catalog_object(catalog, frame.object).path;
        row->self += frames[id].self;
        row->always_inlined &= (frame.flags & FRAME_INLINED) != 0;
        row->objects += path && !map_insert(&objects, index << 32 | path)->number++;

        struct frame_weight *best = &heaviest[index];
        if ((COMPARE(frames[id].self, best->self) ?: COMPARE(frames[id].total, best->total)) > 0) {
            *best = frames[id];
            row->frame = frame;
        }
    }
}

static struct link *link_nodes(const struct stack_weights *weights)
{
    struct link *links = xcalloc(weights->nodes.count, sizeof(*links));

    for (uint32_t id = weights->nodes.count - 1; id; id--) {
        struct link *parent = &links[weights->nodes.items[id].parent];

        links[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    return links;
}

/* A row's total is that of its outermost nodes, so that recursion counts once. One depth-first
 * walk finds them, by keeping count of how often each row is on the current path. */
static void add_totals(struct table *table, const struct stack_weights *weights,
                       const struct frame_weight *frames)
{
    const struct weighted_node *nodes = weights->nodes.items;
    AUTO_FREE struct link *links = link_nodes(weights);
    AUTO_FREE uint32_t *on_path = xcalloc(table->rows.count, sizeof(*on_path));

    for (uint32_t id = links[0].first_child; id;) {
        uint32_t row = frames[nodes[id].frame].row;

        if (!on_path[row]++)
            table->rows.items[row].total += nodes[id].total;

        uint32_t next = links[id].first_child;
        for (; !next && id; id = nodes[id].parent) {
            on_path[frames[nodes[id].frame].row]--;
            next = links[id].next_sibling;
        }
        id = next;
    }
}

struct table table_of_frames(const struct stack_weights *weights, enum grouping by)
{
    struct table table = {.by = by, .catalog = weights->catalog};
    AUTO_FREE struct frame_weight *frames = weigh_frames(weights);

    assign_rows(&table, weights->catalog, frames);
    if (table.rows.count)
        add_totals(&table, weights, frames);
    table_sort(&table);
    return table;
}
