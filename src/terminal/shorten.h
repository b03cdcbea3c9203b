/* Fitting long names into a column. Results are safe for a terminal (text.h). */
#pragma once

#include "base/buffer.h"

enum shortening {
    KEEP_START,    /* prose, source and instructions */
    KEEP_END,      /* paths */
    KEEP_FUNCTION, /* gives up template arguments, innermost first, and then outer scopes */
};

/* Appends at most `columns` columns of `text`, with `ellipsis` where something is left out. */
void shorten(struct buffer *out, const char *text, size_t columns, enum shortening how,
             const char *ellipsis);
