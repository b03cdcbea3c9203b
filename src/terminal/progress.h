/* One line of status that is redrawn in place. It appears only on a terminal, and only once the
 * work has taken long enough to be noticed. */
#pragma once

#include "terminal/terminal.h"

struct progress {
    struct terminal terminal;
    int64_t next_draw_ns; /* monotonic */
    bool visible;
};

struct progress progress_start(FILE *stream);

/* Replaces the line, cut to the terminal's width. Cheap: it draws ten times a second at most. */
PRINTF_LIKE(2) void progress_show(struct progress *progress, const char *format, ...);

/* Erases the line. Call it before printing anything else; progress_show() may follow. */
void progress_clear(struct progress *progress);
