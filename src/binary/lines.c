#include "binary/lines.h"

#include <dwarf.h>
#include <limits.h>

#include "base/intern.h"
#include "base/map.h"
#include "binary/dwarf_name.h"
#include "binary/dwarf_scopes.h"
#include "binary/go_table.h"
#include "binary/headers.h"

#define MAX_STRINGS_SIZE GIB

struct lines {
    struct go_table *go;
    struct dwarf_units *units;
    struct dwarf_scopes scopes;
    struct string_table strings;
    struct map paths; /* by the address of libdw's name for the file */
    struct buffer scratch;
};

static void open_dwarf(struct lines *lines, struct binary *file, const struct debug_search *search)
{
    if (file && !lines->units) {
        lines->units = dwarf_units_open(file, DWARF_LINES, search);
        lines->scopes.code_start = headers_code_start(binary_headers(file));
    }
}

struct lines *lines_open(struct binary *binary, struct binary *debug_file,
                         const struct debug_search *search)
{
    AUTO(lines) struct lines *lines = NEW(struct lines);

    lines->go = binary ? go_table_open(binary) : NULL;
    open_dwarf(lines, debug_file, search);
    open_dwarf(lines, binary, search);
    return lines->go || lines->units ? TAKE(lines) : NULL;
}

void lines_free(struct lines *lines)
{
    if (!lines)
        return;
    go_table_free(lines->go);
    dwarf_scopes_free(&lines->scopes);
    dwarf_units_free(lines->units);
    string_table_free(&lines->strings);
    map_free(&lines->paths);
    buffer_free(&lines->scratch);
    free(lines);
}

/* A lasting copy, or NULL for no text. */
static const char *keep(struct lines *lines, const char *text, size_t length)
{
    if (!length || lines->strings.bytes > MAX_STRINGS_SIZE)
        return NULL;

    uint32_t id = string_table_intern(&lines->strings, text, length);
    return lines->strings.strings.items[id];
}

static size_t find_in_go_table(struct lines *lines, uint64_t elf_address,
                               struct source_location out[MAX_INLINE_DEPTH])
{
    struct go_location found[MAX_INLINE_DEPTH];
    size_t count = go_table_locations(lines->go, elf_address, found, MAX_INLINE_DEPTH);

    for (size_t i = 0; i < count; i++) {
        out[count - 1 - i] = (struct source_location){
            keep(lines, found[i].function, strnlen(found[i].function, PATH_MAX)),
            keep(lines, found[i].file, strnlen(found[i].file, PATH_MAX)),
            found[i].line,
        };
    }
    return count;
}

/* libdw joins a file to its own folder, which may or may not be that of the compilation. */
static const char *full_path(struct lines *lines, const struct dwarf_unit *unit, const char *file)
{
    if (!file)
        return NULL;

    struct map_entry *entry = map_insert(&lines->paths, (uintptr_t)file);
    if (entry->pointer)
        return entry->pointer;

    size_t length = unit->directory ? strnlen(unit->directory, PATH_MAX) : 0;
    lines->scratch.size = 0;
    if (length && file[0] != '/' &&
        (strncmp(file, unit->directory, length) != 0 || file[length] != '/')) {
        buffer_append(&lines->scratch, unit->directory, length);
        buffer_append_text(&lines->scratch, "/");
    }
    buffer_append(&lines->scratch, file, strnlen(file, PATH_MAX));
    entry->pointer = (void *)keep(lines, buffer_text(&lines->scratch), lines->scratch.size);
    return entry->pointer;
}

static const char *scope_name(struct lines *lines, struct dwarf_unit *unit,
                              struct dwarf_scope *scope)
{
    if (!scope->name) {
        dwarf_function_name(&scope->die, dwarf_srclang(&unit->root), &lines->scratch);
        scope->name = keep(lines, buffer_text(&lines->scratch), lines->scratch.size);
    }
    return scope->name;
}

static void locate_call(struct lines *lines, struct dwarf_unit *unit, Dwarf_Die *call,
                        struct source_location *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        out->line = number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0 &&
        dwarf_getsrcfiles(&unit->skeleton, &files, NULL) == 0)
        out->file = full_path(lines, unit, dwarf_filesrc(files, number, NULL, NULL));
}

static bool locate_instruction(struct lines *lines, struct dwarf_unit *unit, uint64_t elf_address,
                               struct source_location *out)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->skeleton, elf_address);
    int line;

    if (!row || dwarf_lineno(row, &line) != 0)
        return false;
    out->file = full_path(lines, unit, dwarf_linesrc(row, NULL, NULL));
    out->line = MAX(line, 0);
    return true;
}

static size_t find_in_dwarf(struct lines *lines, uint64_t elf_address, bool with_lines,
                            struct source_location out[MAX_INLINE_DEPTH])
{
    struct dwarf_unit *unit = dwarf_units_find(lines->units, elf_address);

    if (!unit)
        return 0;

    /* One more than fits, for the call that the last one that fits makes. */
    uint32_t chain[MAX_INLINE_DEPTH + 1];
    size_t depth = dwarf_scopes_find(&lines->scopes, unit, elf_address, chain, ARRAY_SIZE(chain));
    if (!depth) {
        out[0] = (struct source_location){0};
        return with_lines && locate_instruction(lines, unit, elf_address, &out[0]);
    }

    struct dwarf_scope *scopes = lines->scopes.all.items;
    size_t count = MIN(depth, MAX_INLINE_DEPTH);
    for (size_t i = 0; i < count; i++) {
        out[i] = (struct source_location){scope_name(lines, unit, &scopes[chain[i]])};
        if (!with_lines)
            continue;
        if (i + 1 < depth)
            locate_call(lines, unit, &scopes[chain[i + 1]].die, &out[i]);
        else
            locate_instruction(lines, unit, elf_address, &out[i]);
    }
    return count;
}

static size_t find(struct lines *lines, uint64_t elf_address, bool with_lines,
                   struct source_location out[MAX_INLINE_DEPTH])
{
    /* Go's own table comes first, so that stripping a Go program changes nothing. */
    size_t count = lines->go ? find_in_go_table(lines, elf_address, out) : 0;

    return count || !lines->units ? count : find_in_dwarf(lines, elf_address, with_lines, out);
}

size_t lines_find(struct lines *lines, uint64_t elf_address,
                  struct source_location out[MAX_INLINE_DEPTH])
{
    return find(lines, elf_address, true, out);
}

size_t lines_find_functions(struct lines *lines, uint64_t elf_address,
                            struct source_location out[MAX_INLINE_DEPTH])
{
    if (lines->units)
        dwarf_units_omit_lines(lines->units);
    return find(lines, elf_address, false, out);
}
