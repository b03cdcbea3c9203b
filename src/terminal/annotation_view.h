/* A function's source and instructions, each line with its share of the function's weight. */
#pragma once

#include "query/annotation.h"
#include "terminal/terminal.h"

/* Unless `full` is set, a long function is cut down to the surroundings of its heavy lines. */
void print_annotation(const struct terminal *terminal, const struct annotation *annotation,
                      const struct event_info *event, bool full);
