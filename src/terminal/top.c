#include "terminal/top.h"

#include <malloc.h>

#include "base/file.h"

/* A query remembers every stack that it has seen, so at this size it is replaced. */
#define MAX_QUERY_BYTES (16 * MIB)

void top_init(struct top *top, struct source *source)
{
    *top = (struct top){source, .page_rows = 1, .is_stale = true, .needs_query = true};
    vector_push(&top->places, (struct top_place){BY_FUNCTION});
}

void top_place_free(struct top_place *place)
{
    free(place->focus);
    free(place->scope);
    free(place->selected);
    buffer_free(&place->search);
}

void top_free(struct top *top)
{
    vector_for_each (place, &top->places)
        top_place_free(place);
    vector_free(&top->places);
    vector_free(&top->rows);
    query_free(top->query);
    filter_free(&top->filter);
}

static struct error *renew_query(struct top *top)
{
    const struct top_place *place = top_place(top);
    struct filter *filter = &top->filter;

    query_free(TAKE(top->query));
    malloc_trim(0); /* or the holes that it leaves would add up over hours */
    filter_free(filter);
    *filter = FILTER_NOTHING;
    filter->event = xstrdup(top->source->info.events[top->event].name);
    filter->whole_objects = true;
    if (place->scope_is_truncation)
        vector_push(&filter->match, xstrdup("^\\[truncated]$"));
    else if (place->scope && place->scope_by == BY_OBJECT)
        vector_push(&filter->objects, xstrdup(place->scope));
    else if (place->scope && place->scope_by == BY_STATE)
        vector_push(&filter->states, thread_state_named(place->scope));
    else if (place->scope)
        vector_push(place->scope_by == BY_PROCESS ? &filter->pids : &filter->tids, place->scope_id);
    top->needs_query = false;
    return query_new(top->source,
                     &(struct query_options){filter, .no_lines = true, .search.root_fd = OWN_ROOT},
                     &top->query);
}

static struct top_row row_from(const struct table *table, const struct row *row)
{
    struct object object = catalog_object(table->catalog, row->frame.object);
    bool is_function = table->by == BY_FUNCTION;

    return (struct top_row){
        .name = row->name,
        .object = is_function ? path_base_name(catalog_string(table->catalog, object.path)) : "",
        .self = row->self,
        .total = row->total,
        .id = table->by == BY_PROCESS ? row->pid : row->tid,
        .in_kernel = is_kernel_kind(object.kind),
        .inlined = is_function && row->always_inlined,
        .is_truncation = row->frame.flags & FRAME_TRUNCATED,
    };
}

static void add_row(struct top *top, struct top_row row)
{
    const char *search = buffer_text(&top_place(top)->search);

    if (row.section == SECTION_FOCUS || strcasestr(row.name, search) ||
        strcasestr(row.object, search))
        vector_push(&top->rows, row);
}

/* How much of the focus's weight goes through another function. */
struct neighbour {
    uint64_t as_caller, as_callee, as_leaf_callee;
};

/* The nodes just above and below the innermost call of the focus on a node's path, or 0. */
struct around {
    uint32_t caller, callee;
};

/* By function name. Each sample counts for its innermost call of `function` only, so that the
 * callers add up to the function's total, and so do its self weight and its callees. */
static struct neighbour *weigh_neighbours(const struct stack_weights *weights, string_id function)
{
    struct neighbour *by_name = xcalloc(weights->catalog->strings.strings.count, sizeof(*by_name));
    AUTO_FREE uint32_t *innermost = stack_weights_find_innermost(weights, function);
    AUTO_FREE struct around *around = xcalloc(weights->nodes.count, sizeof(*around));

    for (uint32_t id = 1; id < weights->nodes.count; id++) {
        const struct weighted_node *node = &weights->nodes.items[id];
        bool is_called_by_focus = node->parent && innermost[node->parent] == node->parent;
        struct around own = around[node->parent];

        if (innermost[id] == id)
            own = (struct around){is_called_by_focus ? own.caller : node->parent};
        else if (is_called_by_focus)
            own.callee = id;
        around[id] = own;

        string_id callee = stack_weights_frame(weights, own.callee).function;
        by_name[stack_weights_frame(weights, own.caller).function].as_caller += node->self;
        by_name[callee].as_callee += node->self;
        if (stack_weights_frame(weights, id).function == callee)
            by_name[callee].as_leaf_callee += node->self;
    }
    by_name[0] = (struct neighbour){0};
    return by_name;
}

static void add_focus(struct top *top, const struct stack_weights *weights,
                      const struct table *table)
{
    string_id function = catalog_add_string(weights->catalog, top_place(top)->focus);
    AUTO_FREE struct neighbour *neighbours = weigh_neighbours(weights, function);
    /* It has no row of its own if it has not run lately. */
    struct top_row focus = {.name = catalog_string(weights->catalog, function), ""};

    vector_for_each (known, &table->rows) {
        struct neighbour neighbour = neighbours[known->frame.function];
        struct top_row caller = row_from(table, known), callee = caller;

        focus = known->frame.function == function ? caller : focus;
        caller.section = SECTION_CALLER;
        caller.self = 0;
        caller.total = neighbour.as_caller;
        callee.section = SECTION_CALLEE;
        callee.self = neighbour.as_leaf_callee;
        callee.total = neighbour.as_callee;
        if (caller.total)
            add_row(top, caller);
        if (callee.total)
            add_row(top, callee);
    }
    focus.section = SECTION_FOCUS;
    add_row(top, focus);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct top_row *a = left, *b = right;
    enum top_order order = *(const enum top_order *)context;
    int by_self = COMPARE(b->self, a->self), by_total = COMPARE(b->total, a->total);

    if (a->section != b->section)
        return COMPARE(a->section, b->section);
    if (order == ORDER_NAME)
        return strcasecmp(a->name, b->name) ?: strcmp(a->name, b->name);
    if (order == ORDER_SELF && a->section == SECTION_TABLE && by_self)
        return by_self;
    return by_total ?: by_self ?: strcmp(a->name, b->name);
}

static void place_cursor(struct top *top)
{
    const struct top_place *place = top_place(top);

    top->cursor = place->selected ? MIN(top->cursor, MAX(top->rows.count, 1) - 1) : 0;
    vector_for_each (row, &top->rows)
        if (place->selected
                ? row->section == place->selected_section && strcmp(row->name, place->selected) == 0
                : row->section == SECTION_FOCUS)
            top->cursor = row - top->rows.items;
}

struct error *top_update(struct top *top)
{
    const struct top_place *place = top_place(top);
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    SCOPED(table_free) struct table table = {0};

    top->rows.count = 0;
    if (top->needs_query || catalog_bytes(query_catalog(top->query)) > MAX_QUERY_BYTES)
        TRY(renew_query(top));
    if (groups_frames(place->by)) {
        TRY(stack_weights_collect(top->query, place->by == BY_FUNCTION ? NEED_NAMES : 0, &weights));
        table = table_of_frames(&weights, place->by);
        if (place->focus)
            add_focus(top, &weights, &table);
    } else {
        TRY(table_of_tasks(top->query, place->by, NULL, &table));
    }

    for (size_t i = 0; !place->focus && i < table.rows.count; i++)
        add_row(top, row_from(&table, &table.rows.items[i]));
    if (top->rows.count)
        qsort_r(top->rows.items, top->rows.count, sizeof(*top->rows.items), compare_rows,
                &top->order);
    place_cursor(top);
    top->is_stale = false;
    return NULL;
}
