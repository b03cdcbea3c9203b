/* The compilation units of a file, by address. Each is opened when it is first wanted. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/debug_file.h"
#include "binary/dwarf_file.h"
#include "binary/spans.h"

struct dwarf_units;

struct dwarf_unit {
    Dwarf_Die skeleton;    /* has the line table */
    Dwarf_Die root;        /* has the functions: the same entry, unless the unit is split */
    const char *directory; /* of the compilation, or NULL */
    uint64_t split_base;   /* what a split unit's ranges count from, which libdw is not told */
    uint32_t number;       /* from 0, in order of opening */
};

/* NULL if `file` has no DWARF. It must outlive the result; `search` is copied, but its descriptor
 * and notifier must last too. */
struct dwarf_units *dwarf_units_open(struct binary *file, enum dwarf_detail detail,
                                     const struct debug_search *search);
void dwarf_units_free(struct dwarf_units *units);

/* The handle of the whole file, or NULL if it cannot be read. */
Dwarf *dwarf_units_handle(struct dwarf_units *units);

/* The unit that describes an address, which lasts as long as `units`; or NULL. */
struct dwarf_unit *dwarf_units_find(struct dwarf_units *units, uint64_t elf_address);

/* Adds the addresses of an entry to `spans`, and says whether there were any. */
bool dwarf_add_spans(Dwarf_Die *die, uint64_t split_base, struct spans *spans, uint32_t value);

/* Before the first question: leaves the line tables packed. */
void dwarf_units_omit_lines(struct dwarf_units *units);
