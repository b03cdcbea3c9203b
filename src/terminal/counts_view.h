/* Sample counts, with a column for each event. */
#pragma once

#include "query/counts.h"
#include "terminal/terminal.h"

void print_counts_table(const struct terminal *terminal, const struct counts *counts,
                        enum counted_by by, const struct query *query);
