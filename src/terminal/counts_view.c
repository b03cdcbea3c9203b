#include "terminal/counts_view.h"

#include <inttypes.h>

#include "base/file.h"
#include "terminal/page.h"
#include "terminal/text.h"

#define GAP 2
#define MIN_NAME_COLUMNS 24
#define ADDRESS_COLUMNS 10

static size_t column_width(const struct event_info *event)
{
    return MAX(text_width(event->name), (size_t)snprintf(NULL, 0, "%" PRIu64, event->samples));
}

static void print_row(struct page *page, const struct count_row *row, enum counted_by by,
                      const struct query *query)
{
    const struct profile_info *info = query_info(query);
    const struct catalog *catalog = query_catalog(query);
    const char *path = catalog_string(catalog, catalog_object(catalog, row->frame.object).path);

    for (size_t event = 0; event < info->event_count; event++) {
        page_print(page, STYLE_PLAIN, "%*" PRIu64, (int)column_width(&info->events[event]),
                   row->counts[event]);
        page_space(page, GAP);
    }
    if (by == COUNT_BY_ADDRESS) {
        page_print(page, STYLE_DIM, "%*" PRIx64 "  %s", ADDRESS_COLUMNS, row->frame.address,
                   path_base_name(path));
        page_space(page, GAP);
    }
    page_fit(page, STYLE_PLAIN, row->name, SIZE_MAX,
             by == COUNT_BY_OBJECT ? KEEP_END : KEEP_FUNCTION);
    page_end_line(page);
}

void print_counts_table(const struct terminal *terminal, const struct counts *counts,
                        enum counted_by by, const struct query *query)
{
    static const char *const titles[] = {
        [COUNT_BY_ADDRESS] = "   Address  Object, function",
        [COUNT_BY_FUNCTION] = "Function",
        [COUNT_BY_OBJECT] = "Object",
    };
    const struct profile_info *info = query_info(query);
    struct terminal roomy = *terminal;
    struct page page = {&roomy};
    size_t needed = MIN_NAME_COLUMNS + (by == COUNT_BY_ADDRESS ? ADDRESS_COLUMNS + GAP : 0);

    /* A long line is better than a missing column. */
    for (size_t event = 0; event < info->event_count; event++)
        needed += column_width(&info->events[event]) + GAP;
    roomy.columns = MAX(roomy.columns, needed);

    for (const struct event_info *event = info->events; event < info->events + info->event_count;
         event++) {
        page_space(&page, column_width(event) - text_width(event->name));
        page_print(&page, STYLE_DIM, "%s", event->name);
        page_space(&page, GAP);
    }
    page_print(&page, STYLE_DIM, "%s", titles[by]);
    page_end_line(&page);
    vector_for_each (row, &counts->rows)
        print_row(&page, row, by, query);
}
