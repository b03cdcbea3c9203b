#include "binary/go_module.h"

#include "binary/symbol_table.h"

/* Fields of runtime.moduledata, in words. It starts with a pointer to the function table. */
enum {
    FIELD_NAMES = 1,
    FIELD_TEXT = 22,
    FIELD_FUNCTION_DATA = 38,
    COVERAGE_FIELDS = 2,
};

#define MAX_CANDIDATES 16
#define MAX_HEADER_SIZE 256
#define MAX_SCANNED_SIZE (64 * MIB)

uint64_t go_pointer_at(const struct binary *binary, uint64_t elf_address)
{
    struct cursor in = cursor_over(binary_bytes_at(binary, elf_address));
    uint64_t pointer = cursor_u64(&in);
    Elf64_Rela relocation;

    /* Most linkers also write a relative relocation's value in place; lld leaves zero. */
    if (!pointer && relocation_at(binary, elf_address, &relocation))
        return relocation.r_addend;
    return pointer;
}

static uint64_t field(const struct binary *binary, uint64_t module, unsigned index)
{
    return go_pointer_at(binary, module + index * sizeof(uint64_t));
}

/* In the module, the next field points to the names, which follow the table's header. */
static bool is_module(const struct binary *binary, uint64_t candidate, uint64_t table_address)
{
    return field(binary, candidate, FIELD_NAMES) - table_address - 1 < MAX_HEADER_SIZE;
}

/* Searches data for a pointer to the table, or relocations for one that makes such a pointer. */
static uint64_t search_section(const struct binary *binary, const struct section_header *section,
                               uint64_t table_address, int *candidates)
{
    struct cursor in = cursor_over(section->bytes);

    for (in.left = MIN(in.left, MAX_SCANNED_SIZE); in.left && *candidates < MAX_CANDIDATES;) {
        Elf64_Rela pointer;

        if (section->type == SHT_RELA) {
            cursor_read(&in, &pointer, sizeof(pointer));
        } else {
            pointer.r_offset = section->elf_address + (in.next - section->bytes.data);
            pointer.r_addend = cursor_u64(&in);
        }
        if ((uint64_t)pointer.r_addend != table_address)
            continue;
        if (is_module(binary, pointer.r_offset, table_address))
            return pointer.r_offset;
        ++*candidates;
    }
    return 0;
}

bool go_module_find(const struct binary *binary, uint64_t table_address, bool has_coverage,
                    struct go_module *out)
{
    static const char *const places[] = {".go.module", ".noptrdata", ".rela.dyn", ".rela"};
    uint64_t module = 0;
    int candidates = 0;

    for (size_t i = 0; i < ARRAY_SIZE(places) && !module; i++) {
        const struct section_header *section =
            headers_find_section(binary_headers(binary), places[i]);

        if (section)
            module = search_section(binary, section, table_address, &candidates);
    }
    if (!module)
        return false;
    out->text = field(binary, module, FIELD_TEXT);
    out->function_data =
        field(binary, module, FIELD_FUNCTION_DATA + (has_coverage ? COVERAGE_FIELDS : 0));
    return true;
}
