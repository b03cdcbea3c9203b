/* Layout advice as one HTML page, with no script and no reference to anything outside it. */
#pragma once

#include <stdio.h>

#include "layout/layout.h"

/* The `count` heaviest structures, or all for 0. Errors are left in `stream`. */
void write_layout_page(const struct layout *layout, size_t count, FILE *stream);
