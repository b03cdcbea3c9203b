/* A comparison: the two profiles, the significant changes, and the largest of the others. */
#pragma once

#include "query/diff.h"
#include "terminal/terminal.h"

/* `names` say what each side is; for NULL, its window of time is shown. */
void print_diff(const struct terminal *terminal, const struct diff *diff,
                const char *const names[2], enum grouping by, size_t max_rows);
