/* Linking one relocatable x86-64 file in memory, as the kernel does when it loads a module. */
#pragma once

#include "binary/binary.h"

/* Where the first section of code is put: so high that no small number looks like an address. */
#define RELOCATED_BASE 0xffffffffc0000000

bool binary_is_relocatable(const struct binary *binary);

/* A copy with addresses for its sections and symbols, and with its code, data and DWARF relocated.
 * Each undefined symbol gets an empty range of addresses to itself. A module and its debug file
 * get the same addresses for their sections. */
MUST_CHECK struct error *binary_relocate(struct binary *binary, struct binary **out);
