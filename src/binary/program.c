#include "binary/program.h"

#include "binary/headers.h"
#include "binary/package.h"
#include "binary/relocatable.h"

static struct error *no_debug_information(const struct binary *binary,
                                          const struct debug_search *search)
{
    AUTO_FREE char *package = debug_package_for(search->root_fd, binary_path(binary));
    struct error *error = error_new("%s has no debug information", binary_path(binary));

    if (package)
        return error_with_hint(error, "install %s, or give its files with --debug-dir", package);
    return error_with_hint(error, "build it with -g, or give its debug file with --debug-dir");
}

static struct error *relocate(struct program *program)
{
    bool is_separate = program->debug_file != program->binary;

    TRY(binary_relocate(program->binary, &program->relocated[0]));
    if (is_separate)
        TRY(binary_relocate(program->debug_file, &program->relocated[1]));
    program->binary = program->relocated[0];
    program->debug_file = program->relocated[is_separate];
    program->bias = RELOCATED_BASE;
    return NULL;
}

static Dwarf *open_units(struct program *program, const struct debug_search *search)
{
    program->units = dwarf_units_open(program->debug_file, DWARF_VARIABLES, search);
    if (!program->units) {
        program->debug_file = program->binary;
        program->units = dwarf_units_open(program->binary, DWARF_VARIABLES, search);
    }
    return program->units ? dwarf_units_handle(program->units) : NULL;
}

struct error *program_open(struct binary *binary, struct binary *debug_file,
                           const struct debug_search *search, struct program **out)
{
    AUTO(program) struct program *program = NEW(struct program);

    program->binary = binary;
    program->debug_file = debug_file ?: binary;
    if (binary_is_relocatable(binary))
        TRY(relocate(program));

    Dwarf *dwarf = open_units(program, search);
    if (!dwarf)
        return no_debug_information(binary, search);

    struct cursor type = cursor_at(binary_bytes(program->binary), offsetof(Elf64_Ehdr, e_type));
    program->is_fixed = cursor_u16(&type) == ET_EXEC;
    program->scopes.code_start = headers_code_start(binary_headers(program->debug_file));
    program->index = dwarf_index_new(program->debug_file, dwarf);
    program->types = types_new(program->index);
    program->globals =
        globals_new(program->binary, program->debug_file, program->index, program->types);
    program->symbols = symbols_load(program->binary, program->debug_file);
    program->lines = lines_open(NULL, program->debug_file, search);
    *out = TAKE(program);
    return NULL;
}

void program_free(struct program *program)
{
    if (!program)
        return;
    map_for_each (entry, &program->signatures)
        free(entry->pointer);
    map_free(&program->signatures);
    lines_free(program->lines);
    symbols_free(program->symbols);
    globals_free(program->globals);
    types_free(program->types);
    dwarf_index_free(program->index);
    dwarf_scopes_free(&program->scopes);
    dwarf_units_free(program->units);
    binary_close(program->relocated[0]);
    binary_close(program->relocated[1]);
    free(program);
}

static const struct dwarf_unit *find_function(struct program *program, uint64_t elf_address,
                                              Dwarf_Die *out)
{
    const struct dwarf_unit *unit = dwarf_units_find(program->units, elf_address);
    uint32_t scope;

    if (!unit || !dwarf_scopes_find(&program->scopes, unit, elf_address, &scope, 1))
        return NULL;
    *out = program->scopes.all.items[scope].die;
    return unit;
}

bool program_function(struct program *program, uint64_t elf_address, struct variables *out)
{
    Dwarf_Die function;
    const struct dwarf_unit *unit = find_function(program, elf_address, &function);

    if (!unit)
        return false;
    dwarf_index_add_unit(program->index, &function);
    variables_read(program->types, unit, &function, out);
    return true;
}

static struct signature signature_at(struct program *program, uint64_t entry)
{
    struct signature *signature = map_get(&program->signatures, entry);
    Dwarf_Die function;

    if (!signature) {
        signature = NEW(struct signature);
        if (find_function(program, entry, &function))
            *signature = signature_read(program->types, &function, entry);
        map_insert(&program->signatures, entry)->pointer = signature;
    }
    return *signature;
}

struct signature program_callee(struct program *program, const struct variables *caller,
                                uint64_t return_address, uint64_t target)
{
    struct signature signature = target ? signature_at(program, target) : (struct signature){0};
    const struct map_entry *declared = map_find(&caller->callee_by_return, return_address);

    if (signature.result || !declared)
        return signature;
    return signature_read(program->types, &caller->callees.items[declared->number - 1], 0);
}

void program_trim(struct program *program)
{
    binary_trim(program->debug_file);
}
