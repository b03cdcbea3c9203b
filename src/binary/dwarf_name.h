/* Naming a function from its DWARF entry as its symbol would be named. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"

/* Replaces the contents of `out`; leaves it empty if the function has no name. `language` is the
 * DW_LANG_* of the unit that holds the function's code. */
void dwarf_function_name(Dwarf_Die *function, int language, struct buffer *out);
