/* Writes styled lines that are safe for a terminal, and never wider than it unless it is `wide`. */
#pragma once

#include "terminal/shorten.h"
#include "terminal/terminal.h"

/* Set `terminal` and zero the rest. Between lines it holds nothing that needs freeing. */
struct page {
    const struct terminal *terminal;
    size_t column; /* where the next text goes */
    size_t spaces; /* of those columns, the last ones, which are written only if text follows */
};

/* The columns left on the line: as many as anyone could want, if the terminal is `wide`. */
size_t page_room(const struct page *page);

/* `unicode` or `ascii`, whichever the terminal can show. */
const char *page_glyph(const struct page *page, const char *unicode, const char *ascii);
const char *page_ellipsis(const struct page *page);

/* Adds text, shortened to `columns` or to the room that is left. */
void page_fit(struct page *page, enum style style, const char *text, size_t columns,
              enum shortening how);
/* Adds text, without its end if there is no room for that. */
PRINTF_LIKE(3) void page_print(struct page *page, enum style style, const char *format, ...);
/* Adds words, going on at column `indent` of new lines as needed. */
PRINTF_LIKE(4)
void page_wrap(struct page *page, enum style style, size_t indent, const char *format, ...);

void page_space(struct page *page, size_t count);
/* Adds spaces up to `column`, unless the line is past it. */
void page_tab(struct page *page, size_t column);
void page_end_line(struct page *page);

#define SHARE_COLUMNS 6

/* Adds a percentage in SHARE_COLUMNS, or spaces if `part` is 0. STYLE_PLAIN colours it by size. */
void page_share(struct page *page, enum style style, uint64_t part, uint64_t whole);

/* Adds a bar that fills `columns` when `part` is `whole`, and pads it to that width. */
void page_bar(struct page *page, uint64_t part, uint64_t whole, size_t columns);
