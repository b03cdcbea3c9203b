#include "terminal/diff_view.h"

#include <math.h>

#include "terminal/summary.h"
#include "terminal/text.h"

#define WEIGHT_COLUMNS 9
#define PERCENT_COLUMNS 8
#define GAP 2
#define NAME_START (2 * WEIGHT_COLUMNS + 2 * PERCENT_COLUMNS + GAP)
#define MIN_BAR_COLUMNS 6
#define MAX_BAR_COLUMNS 30
#define SIDE_COLUMNS 8
#define NOTABLE_SHARE 0.01

struct view {
    struct page page;
    const struct diff *diff;
    const struct event_info *event;
    enum shortening shortening;
    size_t name_columns, bar_columns;
    double largest_change;
};

static struct human weight_text(const struct view *view, double weight)
{
    return human_weight(view->event, weight < 0x1p64 ? (uint64_t)round(weight) : UINT64_MAX);
}

static struct human change_text(double before, double after)
{
    struct human human;
    double percent = 100 * (after / before - 1);

    if (!before || !after)
        snprintf(human.text, sizeof(human.text), before ? "gone" : "new");
    else if (after >= 10 * before)
        snprintf(human.text, sizeof(human.text), "%.5sx",
                 human_magnitude((uint64_t)fmin(round(after / before), 0x1p63)).text);
    else
        snprintf(human.text, sizeof(human.text), "%+.*f%%", percent < 99.95, percent);
    return human;
}

static void print_right(struct page *page, enum style style, size_t columns, const char *text)
{
    page_space(page, columns - MIN(text_width(text), columns));
    page_print(page, style, "%s", text);
}

static void print_side(struct view *view, int index, const char *name)
{
    const struct diff_side *side = &view->diff->sides[index];
    struct page *page = &view->page;
    AUTO_FREE char *window =
        xasprintf("%s for %s", human_time_in(&side->info, side->info.start_ns).text,
                  human_duration(side->info.duration_ns).text);
    AUTO_FREE char *totals =
        xasprintf("%s in %s sample%s", weight_text(view, side->total.weight).text,
                  human_count(side->total.samples).text, plural(side->total.samples));

    page_print(page, STYLE_DIM, index == BEFORE ? "before" : "after");
    page_tab(page, SIDE_COLUMNS);
    page_fit(page, STYLE_BOLD, name ?: window,
             page_room(page) - MIN(page_room(page), strlen(totals) + 2), KEEP_END);
    page_print(page, STYLE_PLAIN, ": %s", totals);
    page_end_line(page);
}

static void print_total(struct view *view)
{
    const struct diff *diff = view->diff;
    double before = diff->total[BEFORE].weight, after = diff->total[AFTER].weight;
    struct page *page = &view->page;

    page_fit(page, STYLE_DIM, view->event->name, page->terminal->columns / 4, KEEP_END);
    page_space(page, 1);
    page_tab(page, SIDE_COLUMNS);
    if (diff->scaling == SCALE_TO_TOTAL)
        page_print(page, STYLE_BOLD, "comparing shares");
    else
        page_print(page, STYLE_BOLD, "%c%s (%s)", after < before ? '-' : '+',
                   weight_text(view, fabs(after - before)).text, change_text(before, after).text);
    if (diff->scaling != SCALE_NOTHING)
        page_print(page, STYLE_PLAIN, ", with before scaled by %.3g", diff->scale);
    page_end_line(page);
}

PRINTF_LIKE(2) static void note(struct view *view, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);

    print_note(&view->page, text);
}

static void print_side_notes(struct view *view, const struct diff_side *side, const char *which)
{
    const struct profile_info *info = &side->info;

    if ((double)info->lost > NOTABLE_SHARE * (double)info->samples)
        note(view, "%s lost %s of its samples, so its weights are too low", which,
             human_share(info->lost, info->lost + info->samples).text);
    if (side->assumed_step)
        note(view, "the counts of %s look like weights, so %s is taken to be one sample", which,
             human_count(side->assumed_step).text);
    if (side->sampled_ns < info->duration_ns)
        note(view, "%s was not sampled for %s of its time", which,
             human_duration(info->duration_ns - side->sampled_ns).text);
}

static void print_notes(struct view *view)
{
    const struct diff *diff = view->diff;
    const struct profile_info *before = &diff->sides[BEFORE].info,
                              *after = &diff->sides[AFTER].info;

    print_side_notes(view, &diff->sides[BEFORE], "before");
    print_side_notes(view, &diff->sides[AFTER], "after");
    if (before->kernel != after->kernel)
        note(view, "only %s has time in the kernel", before->kernel ? "before" : "after");
    if (strcmp(before->events[0].name, after->events[0].name) != 0)
        note(view, "the event of before is %s", before->events[0].name);
    if (fabs(diff->rate_cost) > NOTABLE_SHARE)
        note(view, "%s was sampled faster, which itself adds about %.0f%% to its time",
             diff->rate_cost > 0 ? "after" : "before", 100 * fabs(diff->rate_cost));
    if (fabs(diff->drift - 1) > DEFAULT_TOLERANCE)
        note(view, "most rows moved together, by %s; --normalize leaves that out",
             change_text(1, diff->drift).text);
    vector_for_each (file, &diff->rebuilt)
        note(view,
             "%s was rebuilt, so its unnamed functions cannot be matched and are one row; "
             "--debug-dir can supply their names",
             *file);
}

static void choose_columns(struct view *view, size_t shown)
{
    size_t room = view->page.terminal->columns - NAME_START;

    for (size_t i = 0; i < shown; i++) {
        const struct diff_row *row = &view->diff->rows.items[i];

        view->name_columns = MAX(view->name_columns, text_width(row->name));
        view->largest_change = fmax(view->largest_change, fabs(diff_row_change(row)));
    }
    if (view->page.terminal->wide || room < 4 * MIN_BAR_COLUMNS) {
        view->name_columns = room;
        return;
    }
    view->name_columns = MIN(view->name_columns, room - GAP - MIN_BAR_COLUMNS);
    view->bar_columns = MIN(room - GAP - view->name_columns, MAX_BAR_COLUMNS);
}

static void print_titles(struct page *page, const char *title)
{
    page_end_line(page);
    page_print(page, STYLE_DIM, "%*s%*s%*s%*s", WEIGHT_COLUMNS, "Before", WEIGHT_COLUMNS, "After",
               PERCENT_COLUMNS, "Change", PERCENT_COLUMNS, "Noise");
    page_tab(page, NAME_START);
    page_print(page, STYLE_BOLD, "%s", title);
    page_end_line(page);
}

static void print_row(struct view *view, const struct diff_row *row)
{
    struct page *page = &view->page;
    double before = row->self[BEFORE].weight, after = row->self[AFTER].weight;
    enum style plain = row->significant ? STYLE_PLAIN : STYLE_DIM;
    enum style signal = !row->significant ? STYLE_DIM : after > before ? STYLE_RED : STYLE_GREEN;
    double noise = 100 * row->noise / before;
    AUTO_FREE char *noise_text =
        noise < 999 ? xasprintf("%s%.*f%%", page_glyph(page, "±", ""), noise < 9.95, noise) : NULL;
    char bar[MAX_BAR_COLUMNS + 1] = {0};

    print_right(page, plain, WEIGHT_COLUMNS, before ? weight_text(view, before).text : "-");
    print_right(page, plain, WEIGHT_COLUMNS, after ? weight_text(view, after).text : "-");
    print_right(page, signal, PERCENT_COLUMNS, change_text(before, after).text);
    print_right(page, STYLE_DIM, PERCENT_COLUMNS, noise_text ?: "");
    page_tab(page, NAME_START);
    page_fit(page, plain, row->name, view->name_columns, view->shortening);
    if (row->significant) {
        double length = fabs(after - before) / view->largest_change * (double)view->bar_columns;

        memset(bar, after > before ? '+' : '-', MIN((size_t)ceil(length), view->bar_columns));
        page_tab(page, NAME_START + view->name_columns + GAP);
        page_print(page, signal, "%s", bar);
    }
    page_end_line(page);
}

void print_diff(const struct terminal *terminal, const struct diff *diff,
                const char *const names[2], enum grouping by, size_t max_rows)
{
    struct view view = {{terminal},
                        diff,
                        &diff->sides[AFTER].info.events[0],
                        by == BY_FUNCTION ? KEEP_FUNCTION : KEEP_END};
    size_t shown = MIN(diff->rows.count, max_rows);

    print_side(&view, BEFORE, names[BEFORE]);
    print_side(&view, AFTER, names[AFTER]);
    print_total(&view);
    print_notes(&view);
    if (!diff->significant_count) {
        page_end_line(&view.page);
        page_print(&view.page, STYLE_GREEN, "No row changed significantly.");
        page_end_line(&view.page);
    }
    choose_columns(&view, shown);
    for (size_t i = 0; i < shown; i++) {
        if (i == 0 || i == diff->significant_count)
            print_titles(&view.page,
                         i < diff->significant_count ? "Significant" : "Not significant");
        print_row(&view, &diff->rows.items[i]);
    }
    if (shown < diff->rows.count) {
        page_tab(&view.page, NAME_START);
        page_print(&view.page, STYLE_DIM, "%s %s more (-n 0 shows all)", page_ellipsis(&view.page),
                   human_count(diff->rows.count - shown).text);
        page_end_line(&view.page);
    }
}
