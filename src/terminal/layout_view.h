/* Structures by cache line, with their heat and the advice on each. */
#pragma once

#include "layout/layout.h"
#include "terminal/terminal.h"

/* The `count` heaviest structures, or all for 0. One that is named shows all of its fields. */
void print_layout(const struct terminal *terminal, const struct layout *layout, size_t count);

/* The `count` heaviest addresses that reached no field, or all for 0, each with the reason. */
void print_unattributed(const struct terminal *terminal, const struct layout *layout, size_t count);
