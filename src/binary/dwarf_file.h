/* A libdw handle that sees only the sections that its user needs.
 *
 * Given a file, libdw would inflate every debug section at once, and open whatever paths the file
 * names. Here it gets views of sections that binary.h has unpacked within its limits. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/binary.h"

struct dwarf_file;

enum dwarf_detail {
    DWARF_LINES,     /* lines and inlined calls */
    DWARF_VARIABLES, /* also types, and where variables are kept */
    DWARF_FUNCTIONS, /* less than either: no line tables */
};

/* NULL if `binary` has no DWARF. The binary must outlive the result. */
struct dwarf_file *dwarf_file_open(struct binary *binary, enum dwarf_detail detail);

/* For a .dwo file. `addresses` and `ranges` are its unit's parts of .debug_addr and, before
 * DWARF 5, of .debug_ranges, which stay behind in the linked file. */
struct dwarf_file *dwarf_file_open_split(struct binary *binary, enum dwarf_detail detail,
                                         struct bytes addresses, struct bytes ranges);

void dwarf_file_close(struct dwarf_file *file);
DEFINE_AUTO(dwarf_file, dwarf_file_close);

Dwarf *dwarf_file_handle(const struct dwarf_file *file);
