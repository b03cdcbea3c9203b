/* A table of weights, one row to a line. */
#pragma once

#include "query/table.h"
#include "terminal/terminal.h"

/* Shows the first `max_rows`, and sums up the rest; a BY_TIME table is shown whole, in time order.
 * Shares are of `event`'s weight. `title` heads the column of names. */
void print_table(const struct terminal *terminal, const struct table *table,
                 const struct event_info *event, const char *title, size_t max_rows);
