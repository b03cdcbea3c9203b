#include "terminal/page.h"

#include "base/memory.h"
#include "terminal/human.h"
#include "terminal/text.h"

#define HOT_SHARE 0.20
#define WARM_SHARE 0.05

size_t page_room(const struct page *page)
{
    size_t columns = page->terminal->wide ? SIZE_MAX / 2 : page->terminal->columns;

    return columns - MIN(page->column, columns);
}

const char *page_glyph(const struct page *page, const char *unicode, const char *ascii)
{
    return page->terminal->unicode ? unicode : ascii;
}

const char *page_ellipsis(const struct page *page)
{
    return page_glyph(page, "…", "...");
}

void page_fit(struct page *page, enum style style, const char *text, size_t columns,
              enum shortening how)
{
    const struct terminal *terminal = page->terminal;
    SCOPED(buffer_free) struct buffer fitted = {0};

    columns = terminal->wide ? page_room(page) : MIN(columns, page_room(page));
    shorten(&fitted, text, columns, how, page_ellipsis(page));
    if (!fitted.size)
        return;
    fprintf(terminal->stream, "%*s%s%s%s", (int)page->spaces, "",
            style ? terminal_style(terminal, style) : "", buffer_text(&fitted),
            style ? terminal_style(terminal, STYLE_PLAIN) : "");
    page->column += text_width(buffer_text(&fitted));
    page->spaces = 0;
}

void page_print(struct page *page, enum style style, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);

    page_fit(page, style, text, SIZE_MAX, KEEP_START);
}

void page_wrap(struct page *page, enum style style, size_t indent, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);

    for (const char *rest = text; *rest;) {
        size_t length = text_head(rest, page_room(page));

        if (rest[length]) {
            const char *space = memrchr(rest, ' ', length + 1);

            /* A word that is longer than a whole line is split. */
            length = space ? (size_t)(space - rest) : page->column > indent ? 0 : length;
        }

        AUTO_FREE char *line = xstrndup(rest, length);
        page_fit(page, style, line, SIZE_MAX, KEEP_START);
        rest += length + strspn(rest + length, " ");
        if (*rest) {
            page_end_line(page);
            page_tab(page, MIN(indent, page->terminal->columns / 2));
        }
    }
}

void page_space(struct page *page, size_t count)
{
    page->column += count;
    page->spaces += count;
}

void page_tab(struct page *page, size_t column)
{
    page_space(page, column - MIN(page->column, column));
}

void page_end_line(struct page *page)
{
    fputc('\n', page->terminal->stream);
    page->column = page->spaces = 0;
}

void page_share(struct page *page, enum style style, uint64_t part, uint64_t whole)
{
    double share = whole ? (double)part / (double)whole : 0;
    struct human text = part ? human_share(part, whole) : (struct human){0};

    if (style == STYLE_PLAIN && share >= WARM_SHARE)
        style = share >= HOT_SHARE ? STYLE_RED : STYLE_YELLOW;
    page_space(page, SHARE_COLUMNS - strlen(text.text));
    page_fit(page, style, text.text, SIZE_MAX, KEEP_START);
}

void page_bar(struct page *page, uint64_t part, uint64_t whole, size_t columns)
{
    static const char *const partial[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    double share = whole ? (double)MIN(part, whole) / (double)whole : 0;
    size_t eighths = (size_t)(share * (double)columns * 16 + 1) / 2;
    size_t end = page->column + columns;
    SCOPED(buffer_free) struct buffer bar = {0};

    for (size_t i = 0; i < eighths / 8; i++)
        buffer_append_text(&bar, page_glyph(page, "█", "#"));
    buffer_append_text(&bar, page_glyph(page, partial[eighths % 8], eighths % 8 >= 4 ? "#" : ""));
    page_fit(page, STYLE_CYAN, buffer_text(&bar), columns, KEEP_START);
    page_tab(page, end);
}
