/* The runtime's description of a Go program, "moduledata". It holds the two addresses that the
 * function table counts from but does not always state. Go 1.18 and later. */
#pragma once

#include "binary/binary.h"

struct go_module {
    uint64_t text;          /* the ELF address that functions' entries are relative to */
    uint64_t function_data; /* likewise for their auxiliary tables, such as inlined calls */
};

/* Looks for the module whose table is at `table_address`. This scans the program's data.
 * `has_coverage` is for Go 1.20 and later, whose module has more fields. */
bool go_module_find(const struct binary *binary, uint64_t table_address, bool has_coverage,
                    struct go_module *out);

/* The pointer stored at an ELF address, as it would be once relocated; or 0. */
uint64_t go_pointer_at(const struct binary *binary, uint64_t elf_address);
