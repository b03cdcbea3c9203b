#include "binary/function.h"

#include <elf.h>
#include <errno.h>

#include "base/affix.h"
#include "base/buffer.h"
#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "binary/symbol_table.h"

struct search {
    const char *wanted;
    uint64_t elf_address;
    size_t distinct; /* addresses found, counting to two */
    bool is_exact;   /* found by its linker's name, which settles it */
    bool is_indirect;
    struct buffer scratch;
};

static void consider(struct search *search, const char *name, const Elf64_Sym *symbol,
                     bool is_old_version)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
        is_old_version || search->is_exact)
        return;

    bool is_global = ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
    bool is_same = strcmp(name, search->wanted) == 0;
    /* A cold part is not called, and a split-off part is called by the function itself. */
    if (!is_same && (strstr(name, ".cold") || strstr(name, ".part.") ||
                     strcmp(function_name(name, &search->scratch), search->wanted) != 0))
        return;

    search->is_exact = is_same && is_global;
    if (search->is_exact || !search->distinct)
        search->distinct = 1;
    else if (symbol->st_value != search->elf_address)
        search->distinct = 2;
    search->elf_address = symbol->st_value;
    search->is_indirect = type == STT_GNU_IFUNC;
}

static void search_table(struct search *search, struct binary *binary, uint32_t type)
{
    struct symbol_table table = symbol_table_of(binary, type);
    struct section versions = {0};
    Elf64_Sym symbol;

    if (type == SHT_DYNSYM)
        binary_section(binary, ".gnu.version", &versions);

    struct cursor version = cursor_over(versions.bytes);
    for (size_t i = 0; symbol_table_get(&table, i, &symbol); i++)
        consider(search, symbol_table_string(&table, symbol.st_name), &symbol,
                 cursor_u16(&version) & 0x8000);
}

struct error *function_find(struct binary *binary, const char *function, int root_fd, uint64_t *out)
{
    const char *path = binary_path(binary);
    char *end;

    *out = strtoull(function, &end, 16);
    if (starts_with(function, "0x") && !*end)
        return NULL;

    AUTO(binary)
    struct binary *debug_file =
        debug_file_find(binary_id(binary), binary, &(struct debug_search){.root_fd = root_fd});
    struct search search = {function};
    search_table(&search, binary, SHT_DYNSYM);
    search_table(&search, binary, SHT_SYMTAB);
    if (debug_file)
        search_table(&search, debug_file, SHT_SYMTAB);
    buffer_free(&search.scratch);

    if (!search.distinct)
        return error_with_hint(
            error_with_code(error_new("%s has no function %s", path, function), ENOENT),
            "if the file is stripped, install its debug package");
    if (search.distinct > 1)
        return error_with_hint(error_new("%s has several functions called %s", path, function),
                               "give the linker's name or the address of one, as nm prints them");
    if (search.is_indirect)
        return error_with_hint(
            error_new("%s in %s only chooses an implementation for this CPU", function, path),
            "name the implementation, as a report shows it");
    *out = search.elf_address;
    return NULL;
}
