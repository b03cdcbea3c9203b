/* Which function an ELF address is in. */
#pragma once

#include "binary/binary.h"

struct symbols;

/* Indexes the functions of a binary and its separate debug file: .symtab, .dynsym, MiniDebugInfo,
 * .gopclntab, and PLT stubs as "NAME@plt". Either file may be NULL; both must outlive the result.
 * What is malformed is left out. */
struct symbols *symbols_load(struct binary *binary, struct binary *debug_file);
void symbols_free(struct symbols *symbols);
DEFINE_AUTO(symbols, symbols_free);

struct symbol {
    const char *name; /* as function_name() gives it; lasts until the next symbols_find() */
    uint64_t elf_address;
    uint64_t size;
};

/* False if no function covers the address: the nearest earlier one is not an answer. */
bool symbols_find(struct symbols *symbols, uint64_t elf_address, struct symbol *out);
