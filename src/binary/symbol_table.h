/* ELF's symbol tables and relocations, read in place. */
#pragma once

#include "binary/binary.h"
#include "binary/headers.h"

struct symbol_table {
    const struct headers *headers; /* of the file that it is in */
    struct bytes symbols;
    struct bytes strings;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM; the latter is found even without section headers.
 * A table that is absent has no symbols. */
struct symbol_table symbol_table_of(const struct binary *binary, uint32_t type);

/* False past the last symbol. */
bool symbol_table_get(const struct symbol_table *table, uint64_t index, Elf64_Sym *out);

/* The string at an st_name, or "". It is in the file, so it always ends but it can change. */
const char *symbol_table_string(const struct symbol_table *table, uint32_t offset);

/* The dynamic relocation that fills in the word at `elf_address`, in a 64-bit file. */
bool relocation_at(const struct binary *binary, uint64_t elf_address, Elf64_Rela *out);
