/* One screenful of the live view, as styled text. */
#pragma once

#include "terminal/terminal.h"
#include "terminal/top.h"

#define NO_LINE SIZE_MAX

/* Writes at most `height` lines, scrolling to keep the cursor among them. Returns the line that the
 * cursor is on, or NO_LINE. The rows must not be stale. */
size_t print_top(const struct terminal *terminal, size_t height, struct top *top);
