/* Which function, and which calls inlined into it, an address is in.
 *
 * The scopes form a tree: unit, function, inlined call, and so on. Each indexes its children when
 * an address first leads into it, so the cost follows what was sampled and not the file's size. */
#pragma once

#include "binary/dwarf_units.h"

struct dwarf_scope {
    Dwarf_Die die;
    const char *name; /* the caller's to fill in and keep alive */
    bool indexed;
    bool indexed_deeply;
    struct spans children;
};

/* Zeroed but for `code_start`, it is empty. */
struct dwarf_scopes {
    uint64_t code_start;
    VECTOR(struct dwarf_scope) all;
    VECTOR(uint32_t) by_unit; /* an index into `all` plus one, or zero */
    size_t span_count;
};

/* Fills `out` with indexes into `scopes->all`, the function first. Returns how many. */
size_t dwarf_scopes_find(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                         uint64_t elf_address, uint32_t *out, size_t capacity);

void dwarf_scopes_free(struct dwarf_scopes *scopes);
