#include "terminal/layout_picture.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "terminal/text.h"

#define MAX_ROWS_IN_FULL 8
#define OFFSET_COLUMNS 7
#define GUTTER_COLUMNS 2

struct canvas {
    struct page *page;
    const struct advice *advice;
    size_t sides; /* 2 with a suggestion */
    size_t cells; /* of one line */
};

void print_heat(struct page *page, enum heat heat, size_t columns)
{
    static const struct {
        const char *unicode, *ascii;
        enum style style;
    } looks[] = {
        [HEAT_PADDING] = {" ", " ", STYLE_PLAIN}, [HEAT_COLD] = {"·", ".", STYLE_DIM},
        [HEAT_BESIDE] = {"░", "-", STYLE_CYAN},   [HEAT_MILD] = {"▒", "+", STYLE_GREEN},
        [HEAT_WARM] = {"▓", "=", STYLE_YELLOW},   [HEAT_HOT] = {"█", "#", STYLE_RED},
    };
    SCOPED(buffer_free) struct buffer text = {0};

    while (columns--)
        buffer_append_text(&text, page_glyph(page, looks[heat].unicode, looks[heat].ascii));
    page_print(page, looks[heat].style, "%s", buffer_text(&text));
}

/* The column of a side's left edge. */
static size_t edge_of(const struct canvas *canvas, size_t side)
{
    return OFFSET_COLUMNS + 1 + side * (canvas->cells + 2 + GUTTER_COLUMNS);
}

static void print_rule(const struct canvas *canvas, bool is_top)
{
    struct page *page = canvas->page;

    for (size_t side = 0; side < canvas->sides; side++) {
        SCOPED(buffer_free) struct buffer rule = {0};
        const char *title = !is_top || canvas->sides == 1 ? "" : side ? " suggested " : " now ";

        buffer_append_text(&rule, page_glyph(page, is_top ? "┌" : "└", "+"));
        buffer_append_text(&rule, canvas->cells > strlen(title) ? title : "");
        while (text_width(buffer_text(&rule)) <= canvas->cells)
            buffer_append_text(&rule, page_glyph(page, "─", "-"));
        buffer_append_text(&rule, page_glyph(page, is_top ? "┐" : "┘", "+"));
        page_tab(page, edge_of(canvas, side));
        page_print(page, STYLE_DIM, "%s", buffer_text(&rule));
    }
    page_end_line(page);
}

static void print_edge(const struct canvas *canvas, size_t column)
{
    page_tab(canvas->page, column);
    page_print(canvas->page, STYLE_DIM, "%s", page_glyph(canvas->page, "│", "|"));
}

/* A cell shows the hottest of its bytes. */
static void print_cells(const struct canvas *canvas, const stretch_list *stretches)
{
    enum heat cells[CACHE_LINE] = {HEAT_PADDING};

    vector_for_each (stretch, stretches) {
        enum heat heat = field_heat(canvas->advice, stretch->field);

        for (uint32_t byte = stretch->start; byte < stretch->end; byte++) {
            enum heat *cell = &cells[byte * canvas->cells / CACHE_LINE];

            *cell = MAX(*cell, heat);
        }
    }
    for (size_t start = 0, end = 0; start < canvas->cells; start = end) {
        while (end < canvas->cells && cells[end] == cells[start])
            end++;
        print_heat(canvas->page, cells[start], end - start);
    }
}

static bool is_labelled(const struct stretch *stretch)
{
    return stretch->begins &&
           (stretch->field->is_used || stretch->field->member->kind != MEMBER_FIELD);
}

/* Drops the names of the lightest fields until the rest fit, with a note of how many went. Returns
 * the columns that they take. */
static size_t drop_names(stretch_list *named, size_t columns, struct buffer *note)
{
    for (size_t dropped = 0;; dropped++) {
        struct stretch *lightest = named->items, *end = named->items + named->count;
        size_t needed = 0;

        note->size = 0;
        if (dropped)
            buffer_printf(note, " +%zu", dropped);
        vector_for_each (stretch, named) {
            needed += text_width(stretch->field->label) + (stretch > named->items);
            lightest = stretch->field->weight <= lightest->field->weight ? stretch : lightest;
        }
        if (needed + note->size <= columns || named->count == 1)
            return needed + note->size;
        memmove(lightest, lightest + 1, (end - lightest - 1) * sizeof(*lightest));
        named->count--;
    }
}

/* Each name goes under its field, or as near as the others allow. */
static void place_names(const struct canvas *canvas, const stretch_list *stretches,
                        struct buffer *out)
{
    SCOPED(buffer_free) struct buffer note = {0};
    AUTO_FREE stretch_list named = {0};

    vector_for_each (stretch, stretches)
        if (is_labelled(stretch))
            vector_push(&named, *stretch);
    if (!named.count)
        return;

    size_t needed = drop_names(&named, canvas->cells, &note);
    size_t spare = canvas->cells - MIN(canvas->cells, needed), column = 0;
    vector_for_each (stretch, &named) {
        size_t first = column + !!column, wanted = stretch->start * canvas->cells / CACHE_LINE;
        size_t shift = MIN(spare, wanted - MIN(wanted, first));

        buffer_printf(out, "%*s%s", (int)(first + shift - column), "", stretch->field->label);
        column = first + shift + text_width(stretch->field->label);
        spare -= shift;
    }
    buffer_append(out, note.data, note.size);
}

static void print_texts(const struct canvas *canvas, const char *const texts[2], enum style style)
{
    for (size_t side = 0; side < canvas->sides; side++) {
        print_edge(canvas, edge_of(canvas, side));
        page_fit(canvas->page, style, texts[side], canvas->cells, KEEP_START);
        print_edge(canvas, edge_of(canvas, side) + 1 + canvas->cells);
    }
    page_end_line(canvas->page);
}

static void print_row(const struct canvas *canvas, uint64_t line)
{
    SCOPED(buffer_free) struct buffer before = {0};
    SCOPED(buffer_free) struct buffer after = {0};

    page_print(canvas->page, STYLE_DIM, "%*" PRIu64, OFFSET_COLUMNS, line * CACHE_LINE);
    for (size_t side = 0; side < canvas->sides; side++) {
        AUTO_FREE stretch_list stretches = picture_line(canvas->advice, line, side);

        print_edge(canvas, edge_of(canvas, side));
        print_cells(canvas, &stretches);
        print_edge(canvas, canvas->page->column);
        place_names(canvas, &stretches, side ? &after : &before);
    }
    page_end_line(canvas->page);
    if (before.size || after.size)
        print_texts(canvas, (const char *[]){buffer_text(&before), buffer_text(&after)},
                    STYLE_PLAIN);
}

void print_picture(struct page *page, const struct advice *advice)
{
    AUTO_FREE line_number_list lines = picture_lines(advice, MAX_ROWS_IN_FULL);
    struct canvas canvas = {page, advice, advice->ruling == RULING_REORDER ? 2 : 1, CACHE_LINE};
    uint64_t next = 0;

    while (edge_of(&canvas, canvas.sides) - GUTTER_COLUMNS > page->terminal->columns)
        canvas.cells /= 2;
    print_rule(&canvas, true);
    vector_for_each (line, &lines) {
        if (*line == next + 1) {
            print_row(&canvas, next);
        } else if (*line > next) {
            AUTO_FREE char *note =
                xasprintf("%s %" PRIu64 " more lines", page_ellipsis(page), *line - next);

            print_texts(&canvas, (const char *[]){note, note}, STYLE_DIM);
        }
        print_row(&canvas, *line);
        next = *line + 1;
    }
    print_rule(&canvas, false);
}

void print_picture_legend(struct page *page)
{
    for (enum heat heat = HEAT_HOT; heat > HEAT_PADDING; heat--) {
        print_heat(page, heat, 1);
        page_space(page, 1);
        page_print(page, STYLE_DIM, "%s", heat_name(heat));
        page_space(page, 2);
    }
    page_print(page, STYLE_DIM, "(a row is a %d-byte line)", CACHE_LINE);
    page_end_line(page);
}
