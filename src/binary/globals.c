#include "binary/globals.h"

#include "base/affix.h"
#include "base/map.h"
#include "binary/symbol_table.h"

#define MAX_SYMBOLS (16 * MIB)

struct data_symbol {
    uint64_t address, size;
    uint32_t name;
    struct global global; /* has a type once it has been found */
};

typedef VECTOR(struct data_symbol) symbol_list;

struct globals {
    struct binary *binary;
    struct dwarf_index *index;
    struct types *types;
    struct symbol_table table;
    symbol_list shared, per_thread; /* by address */
    struct map relocations;         /* those of the global offset table: address to entry */
};

static int compare_symbols(const void *left, const void *right)
{
    const struct data_symbol *a = left, *b = right;

    return COMPARE(a->address, b->address) ?: COMPARE(a->size, b->size);
}

static void read_symbols(struct globals *globals)
{
    Elf64_Sym symbol;

    for (size_t i = 1; i < MAX_SYMBOLS && symbol_table_get(&globals->table, i, &symbol); i++) {
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        symbol_list *list = type == STT_TLS ? &globals->per_thread : &globals->shared;

        if ((type == STT_OBJECT || type == STT_TLS) && symbol.st_size && symbol.st_shndx)
            vector_push(list,
                        (struct data_symbol){symbol.st_value, symbol.st_size, symbol.st_name});
    }
    vector_sort(&globals->shared, compare_symbols);
    vector_sort(&globals->per_thread, compare_symbols);
}

static void read_relocations(struct globals *globals)
{
    const struct headers *headers = binary_headers(globals->binary);
    const struct section_header *table = headers_find_section(headers, ".got");
    const struct section_header *list = headers_find_section(headers, ".rela.dyn");

    if (!table || !list)
        return;
    for (struct cursor in = cursor_over(list->bytes); in.left >= sizeof(Elf64_Rela);) {
        struct cursor entry = cursor_take(&in, sizeof(Elf64_Rela));
        const uint8_t *start = entry.next;
        uint64_t address = cursor_u64(&entry);

        if (address - table->elf_address < table->size)
            map_insert(&globals->relocations, address)->pointer = (void *)start;
    }
}

struct globals *globals_new(struct binary *binary, struct binary *debug_file,
                            struct dwarf_index *index, struct types *types)
{
    struct globals *globals = NEW(struct globals);

    *globals = (struct globals){binary, index, types, symbol_table_of(binary, SHT_SYMTAB)};
    if (!globals->table.symbols.size)
        globals->table = symbol_table_of(debug_file, SHT_SYMTAB);
    read_symbols(globals);
    read_relocations(globals);
    return globals;
}

void globals_free(struct globals *globals)
{
    if (!globals)
        return;
    vector_free(&globals->shared);
    vector_free(&globals->per_thread);
    map_free(&globals->relocations);
    free(globals);
}

static struct global find_variable(struct globals *globals, uint64_t address, bool per_thread,
                                   const char *symbol)
{
    AUTO_FREE char *name = xstrndup(symbol, strcspn(symbol, "@"));
    Dwarf_Die variable;

    if (!dwarf_index_variable(globals->index, address, per_thread, name, &variable))
        return (struct global){0};
    return (struct global){type_of(globals->types, &variable), address,
                           dwarf_diename(&variable) ?: symbol};
}

bool globals_find(struct globals *globals, uint64_t address, bool per_thread, struct global *out)
{
    const symbol_list *list = per_thread ? &globals->per_thread : &globals->shared;
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (list->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }

    struct data_symbol *symbol = low ? &list->items[low - 1] : NULL;
    if (!symbol || address - symbol->address >= symbol->size)
        return false;
    if (!symbol->global.type)
        symbol->global = find_variable(globals, symbol->address, per_thread,
                                       symbol_table_string(&globals->table, symbol->name));
    *out = symbol->global;
    return out->type;
}

bool globals_is_table(const struct globals *globals, uint64_t elf_address)
{
    vector_for_each (section, &binary_headers(globals->binary)->sections) {
        if ((section->flags & SHF_ALLOC) && elf_address - section->elf_address < section->size &&
            (starts_with(section->name, ".rodata") || starts_with(section->name, ".got")))
            return true;
    }
    return false;
}

uint64_t globals_thread_block_size(const struct globals *globals)
{
    const struct headers *headers = binary_headers(globals->binary);

    vector_for_each (segment, &headers->segments) {
        uint64_t size = 0;

        if (segment->type != PT_TLS)
            continue;
        vector_for_each (section, &headers->sections) {
            if (section->flags & SHF_TLS)
                size = MAX(size, section->elf_address + section->size - segment->elf_address);
        }
        return size + -size % MAX(segment->alignment, 1);
    }
    return 0;
}

struct table_slot globals_read_slot(struct globals *globals, uint64_t elf_address)
{
    const void *entry = map_get(&globals->relocations, elf_address);
    Elf64_Rela relocation;
    Elf64_Sym symbol;

    if (!entry)
        return (struct table_slot){SLOT_UNKNOWN};
    memcpy(&relocation, entry, sizeof(relocation));

    struct symbol_table table = symbol_table_of(globals->binary, SHT_DYNSYM);
    symbol_table_get(&table, ELF64_R_SYM(relocation.r_info), &symbol);

    bool is_ours = !ELF64_R_SYM(relocation.r_info) || symbol.st_shndx != SHN_UNDEF;
    uint64_t value = symbol.st_value + relocation.r_addend;
    switch (ELF64_R_TYPE(relocation.r_info)) {
    case R_X86_64_RELATIVE:
    case R_X86_64_GLOB_DAT:
        if (is_ours)
            return (struct table_slot){SLOT_ADDRESS, value};

        const char *name = symbol_table_string(&table, symbol.st_name);
        const struct type *type = find_variable(globals, UINT64_MAX, false, name).type;
        return (struct table_slot){type ? SLOT_IMPORT : SLOT_UNKNOWN, .type = type};
    case R_X86_64_TPOFF64:
    case R_X86_64_DTPMOD64:
        return (struct table_slot){is_ours ? SLOT_THREAD_OFFSET : SLOT_UNKNOWN, value};
    default:
        return (struct table_slot){SLOT_UNKNOWN};
    }
}
