/* Rules for Go code, from the frame sizes in its function table. */
#pragma once

#include "binary/go_table.h"
#include "unwind/rule.h"

/* False if the address is not in a Go function. */
bool go_find_rule(const struct binary *binary, const struct go_table *table, uint64_t elf_address,
                  bool is_return, struct rule *out);
