#include "terminal/table_view.h"

#include "base/file.h"
#include "terminal/page.h"
#include "terminal/summary.h"
#include "terminal/text.h"

#define WEIGHT_COLUMNS 9
#define GAP 2
#define INLINED_MARK " (inlined)"
#define MIN_NAME_COLUMNS 24
#define MIN_DETAIL_COLUMNS 14
#define MIN_BAR_COLUMNS 8
#define MAX_BAR_COLUMNS 50
#define GAP_NOTE_COLUMNS 17

struct view {
    struct page page;
    const struct table *table;
    const struct event_info *event;
    size_t name_start, name_columns;
    size_t last_columns; /* for the detail or the bar; 0 if there is no room */
    uint64_t heaviest;
    bool has_gaps;
};

static bool has_detail(enum grouping by)
{
    return by == BY_FUNCTION || by == BY_LINE;
}

static bool shows_inlined(const struct table *table, const struct row *row)
{
    return table->by == BY_FUNCTION && row->always_inlined;
}

/* A line's folders would crowd out its function, so only a wide view has them. */
static const char *shown_name(const struct view *view, const struct row *row)
{
    bool is_place = view->table->by == BY_LINE && row->frame.file && row->frame.line;

    return is_place && !view->page.terminal->wide ? path_base_name(row->name) : row->name;
}

/* A function's object, or a line's function. The caller frees it. */
static char *row_detail(const struct table *table, const struct row *row)
{
    const struct catalog *catalog = table->catalog;
    const char *function = catalog_string(catalog, row->frame.function);
    const char *object =
        path_base_name(catalog_string(catalog, catalog_object(catalog, row->frame.object).path));

    if (table->by == BY_LINE)
        return function == row->name ? xasprintf("(no lines) %s", object) : xstrdup(function);
    return row->objects > 1 ? xasprintf("%s +%u", object, row->objects - 1) : xstrdup(object);
}

static void choose_columns(struct view *view, const char *title, size_t shown)
{
    const struct table *table = view->table;
    const struct terminal *terminal = view->page.terminal;
    size_t names = text_width(title), details = strlen("Function");

    for (const struct row *row = table->rows.items; row < table->rows.items + shown; row++) {
        AUTO_FREE char *detail = has_detail(table->by) ? row_detail(table, row) : xstrdup("");

        names = MAX(names, text_width(shown_name(view, row)) +
                               (shows_inlined(table, row) ? strlen(INLINED_MARK) : 0));
        details = MAX(details, text_width(detail));
    }

    view->name_start = SHARE_COLUMNS + WEIGHT_COLUMNS + GAP;
    view->name_start += groups_frames(table->by) ? 1 + SHARE_COLUMNS : 0;
    size_t room = terminal->columns - view->name_start;
    if (has_detail(table->by) && room >= MIN_NAME_COLUMNS + GAP + MIN_DETAIL_COLUMNS)
        view->name_columns = MIN(names, room - GAP - MIN(details, MIN_DETAIL_COLUMNS));
    else
        view->name_columns = MIN(names, room);
    view->last_columns = room - MIN(room, view->name_columns + GAP);
    if (view->last_columns < MIN_BAR_COLUMNS)
        view->last_columns = 0;
    if (terminal->wide && has_detail(table->by)) {
        view->name_columns = MIN(names, terminal->columns);
        view->last_columns = details;
    }
}

static void print_titles(struct view *view, const char *title)
{
    enum grouping by = view->table->by;
    struct page *page = &view->page;

    page_print(page, STYLE_DIM, "%*s%*s", SHARE_COLUMNS, groups_frames(by) ? "Self" : "Share",
               WEIGHT_COLUMNS, strcmp(view->event->unit, UNIT_NANOSECONDS) ? "Count" : "Time");
    if (groups_frames(by))
        page_print(page, STYLE_DIM, " %*s", SHARE_COLUMNS, "Total");
    page_tab(page, view->name_start);
    page_print(page, STYLE_DIM, "%s", title);
    page_tab(page, view->name_start + view->name_columns + GAP);
    if (has_detail(by) && view->last_columns)
        page_print(page, STYLE_DIM, "%s", by == BY_LINE ? "Function" : "Object");
    page_end_line(page);
}

static void print_weight(struct view *view, enum style style, uint64_t weight)
{
    page_share(&view->page, style, weight, view->event->weight);
    if (weight)
        page_print(&view->page, style, "%*s", WEIGHT_COLUMNS,
                   human_weight(view->event, weight).text);
    page_tab(&view->page, SHARE_COLUMNS + WEIGHT_COLUMNS);
}

static void print_name(struct view *view, const struct row *row)
{
    const struct table *table = view->table;
    const char *name = shown_name(view, row);
    struct page *page = &view->page;
    uint32_t kind = catalog_object(table->catalog, row->frame.object).kind;
    bool in_kernel = is_kernel_kind(kind);

    page_tab(page, view->name_start);
    page_fit(page, in_kernel ? STYLE_MAGENTA : STYLE_PLAIN, name, view->name_columns,
             has_detail(table->by) ? KEEP_FUNCTION : KEEP_END);
    if (shows_inlined(table, row) &&
        (page->terminal->wide ||
         page->column + strlen(INLINED_MARK) <= view->name_start + view->name_columns))
        page_print(page, STYLE_DIM, INLINED_MARK);
    page_tab(page, view->name_start + view->name_columns);
    page_space(page, GAP);
}

/* Without its note, time that was not sampled would look idle. */
static void print_bar(struct view *view, const struct row *row)
{
    struct page *page = &view->page;
    bool has_notes = view->has_gaps && view->last_columns >= GAP_NOTE_COLUMNS;
    size_t columns = view->last_columns - (has_notes ? GAP_NOTE_COLUMNS : 0);

    if (row->gap_ns && !row->self && row->gap_ns == (uint64_t)view->table->interval_ns) {
        page_fit(page, STYLE_DIM, "(not sampled)", view->last_columns, KEEP_START);
        return;
    }
    page_bar(page, row->self, view->heaviest, MIN(columns, MAX_BAR_COLUMNS));
    if (row->gap_ns && has_notes)
        page_print(page, STYLE_DIM, " (gap of %s)", human_duration(row->gap_ns).text);
}

static void print_row(struct view *view, const struct row *row)
{
    struct page *page = &view->page;
    enum grouping by = view->table->by;

    print_weight(view, STYLE_PLAIN, row->self);
    page_space(page, 1);
    if (groups_frames(by))
        page_share(page, STYLE_DIM, row->total, view->event->weight);
    print_name(view, row);
    if (has_detail(by)) {
        AUTO_FREE char *detail = row_detail(view->table, row);
        page_fit(page, STYLE_DIM, detail, view->last_columns,
                 by == BY_LINE ? KEEP_FUNCTION : KEEP_START);
    } else {
        print_bar(view, row);
    }
    page_end_line(page);
}

static void print_rest(struct view *view, size_t shown)
{
    size_t count = view->table->rows.count;
    uint64_t weight = 0;

    for (size_t i = shown; i < count; i++)
        weight += view->table->rows.items[i].self;
    print_weight(view, STYLE_DIM, weight);
    page_tab(&view->page, view->name_start);
    page_print(&view->page, STYLE_DIM, "%s %s more (-n 0 shows all)", page_ellipsis(&view->page),
               human_count(count - shown).text);
    page_end_line(&view->page);
}

static void print_rows(const struct terminal *terminal, const struct table *table,
                       const struct event_info *event, const char *title, size_t shown)
{
    struct view view = {.page = {terminal}, .table = table, .event = event};

    vector_for_each (row, &table->rows) {
        view.heaviest = MAX(view.heaviest, row->self);
        view.has_gaps |= row->gap_ns > 0;
    }
    choose_columns(&view, title, shown);
    print_titles(&view, title);
    for (size_t i = 0; i < shown; i++)
        print_row(&view, &table->rows.items[i]);
    if (shown < table->rows.count)
        print_rest(&view, shown);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct row *)left)->start_ns, ((const struct row *)right)->start_ns);
}

/* As precise as the intervals are, and in a form that --since accepts. */
static struct human interval_label(int64_t start_ns, int64_t interval_ns, bool with_day)
{
    struct human full = human_time(start_ns), label;
    const char *text = full.text + (with_day ? 0 : strlen("2026-03-01 "));
    int length = strlen(text) - (interval_ns >= MINUTE_NS ? strlen(":00") : 0);
    int64_t fraction_ns = (start_ns % NS_PER_SECOND + NS_PER_SECOND) % NS_PER_SECOND;

    snprintf(label.text, sizeof(label.text), interval_ns < NS_PER_SECOND ? "%.*s.%03d" : "%.*s",
             length, text, (int)(fraction_ns / NS_PER_MS));
    return label;
}

static void print_intervals(const struct terminal *terminal, const struct table *table,
                            const struct event_info *event)
{
    SCOPED(table_free)
    struct table ordered = {BY_TIME, table->catalog, .interval_ns = table->interval_ns};
    AUTO_FREE struct human *labels = xcalloc(table->rows.count, sizeof(*labels));

    vector_for_each (row, &table->rows)
        vector_push(&ordered.rows, *row);
    vector_sort(&ordered.rows, compare_starts);
    if (!ordered.rows.count)
        return;

    if (!table->has_dates) {
        print_rows(terminal, &ordered, event, "From", ordered.rows.count);
        return;
    }

    struct row *rows = ordered.rows.items;
    struct human first = human_time(rows[0].start_ns);
    struct human last = human_time(rows[ordered.rows.count - 1].start_ns);
    first.text[strlen("2026-03-01")] = last.text[strlen("2026-03-01")] = '\0';

    bool spans_days = strcmp(first.text, last.text) != 0;
    for (size_t i = 0; i < ordered.rows.count; i++) {
        labels[i] = interval_label(rows[i].start_ns, table->interval_ns, spans_days);
        rows[i].name = labels[i].text;
    }
    print_rows(terminal, &ordered, event, spans_days ? "From" : first.text, ordered.rows.count);
}

void print_table(const struct terminal *terminal, const struct table *table,
                 const struct event_info *event, const char *title, size_t max_rows)
{
    if (!table->rows.count)
        return;
    if (table->by == BY_TIME && strcmp(table->rows.items[0].name, NONE_NAME) != 0)
        print_intervals(terminal, table, event);
    else
        print_rows(terminal, table, event, title, MIN(table->rows.count, max_rows));
}
