/* A call tree that stays within the terminal however deep it is. */
#pragma once

#include "profile/info.h"
#include "query/call_tree.h"
#include "terminal/terminal.h"

/* Only a fork indents: an only child goes straight under its parent. Unless the terminal is `wide`,
 * a long chain of frames that merely pass their weight on loses its middle. Shares are of `event`'s
 * weight, and `title` heads the column of names. */
void print_tree(const struct terminal *terminal, const struct call_tree *tree,
                const struct event_info *event, const char *title);
