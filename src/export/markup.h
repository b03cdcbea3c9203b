/* Other people's text inside HTML and SVG. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

/* Writes `text` so that it stays text between tags and inside quoted attributes. Control characters
 * but the tab, and bytes that are not UTF-8, become U+FFFD. */
void markup_text(FILE *stream, const char *text);

/* `format` is markup, in which each "%s" is replaced as by markup_text(). It has no other '%'. */
PRINTF_LIKE(2) void markup_printf(FILE *stream, const char *format, ...);
