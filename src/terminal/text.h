/* Other people's text, made safe for a terminal and measured in its columns.
 *
 * Widths come from wcwidth(), so LC_CTYPE should be a UTF-8 locale; in any other, each character
 * counts as one column. */
#pragma once

#include "base/buffer.h"

/* Appends `text` with a '?' for each control character and each byte that is not UTF-8. */
void text_append_safe(struct buffer *out, const char *text);

/* The same, as a string that the caller frees. */
char *text_safe(const char *text);

/* The columns that `text` takes once it is safe. */
size_t text_width(const char *text);

/* How many bytes at the start of `text` fit in `columns`. No character is split. */
size_t text_head(const char *text, size_t columns);

/* The longest end of `text` that fits in `columns`. */
const char *text_tail(const char *text, size_t columns);
