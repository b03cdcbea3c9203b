#include "binary/dwarf_name.h"

#include <dwarf.h>

#include "base/affix.h"
#include "base/memory.h"
#include "binary/demangle.h"
#include "binary/dwarf_entry.h"

#define MAX_NESTING 32
#define MAX_REFERENCES 8
#define MAX_PART_LENGTH (4 * KIB)

/* A C function's linkage name is a private alias such as "__GI_read", and is not wanted. */
static const char *mangled_name(Dwarf_Die *function)
{
    const char *name = entry_string(function, DW_AT_linkage_name)
                           ?: entry_string(function, DW_AT_MIPS_linkage_name);

    return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? name : NULL;
}

static bool has_scoped_names(int language)
{
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Mips_Assembler;
}

/* The entry that stands where the function was declared, inside its class or namespace. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;

    for (int count = 0; count < MAX_REFERENCES; count++) {
        Dwarf_Die target;

        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
                                   ?: dwarf_attr(&die, DW_AT_specification, &attribute),
                               &target))
            break;
        die = target;
    }
    return die;
}

/* Entries do not point to their parents, but an entry lies under the last child that starts before
 * it. Fills `out` outermost first, without the unit. */
static size_t find_ancestors(Dwarf_Die *die, Dwarf_Die out[MAX_NESTING])
{
    Dwarf_Die parent, child;
    size_t count = 0;

    if (!dwarf_diecu(die, &parent, NULL, NULL))
        return 0;
    while (count < MAX_NESTING && dwarf_child(&parent, &child) == 0) {
        for (Dwarf_Die next; dwarf_siblingof(&child, &next) == 0 && next.addr <= die->addr;)
            child = next;
        if (child.addr >= die->addr)
            break;
        parent = out[count++] = child;
    }
    return count;
}

static void append_part(struct buffer *out, const char *part)
{
    buffer_append(out, part, strnlen(part, MAX_PART_LENGTH));
}

/* As a scope a function keeps its parameters, "shop::run(int)::". To get those words, demangle the
 * name of an "x" that is local to it, and drop the "x". */
static bool set_to_function_scope(struct buffer *out, const char *mangled)
{
    AUTO_FREE char *local = xasprintf("_ZZ%.*sE1x", (int)MAX_PART_LENGTH, mangled + 2);
    SCOPED(buffer_free) struct buffer text = {0};

    if (starts_with(function_name(local, &text), "_Z"))
        return false;
    out->size = 0;
    buffer_append(out, text.data, text.size - 1);
    return true;
}

/* In the demangler's words, as far as DWARF gives them. */
static void append_scope(struct buffer *out, Dwarf_Die *scope, const char *function)
{
    const char *name = entry_string(scope, DW_AT_name);
    const char *mangled = mangled_name(scope);
    int tag = dwarf_tag(scope);

    if (tag == DW_TAG_lexical_block)
        return;
    if (tag == DW_TAG_subprogram && mangled && set_to_function_scope(out, mangled))
        return;
    if (name)
        append_part(out, name);
    else if (tag == DW_TAG_namespace)
        buffer_append_text(out, "(anonymous namespace)");
    else
        buffer_append_text(out,
                           starts_with(function, "operator()") ? "{lambda}" : "{unnamed type}");
    buffer_append_text(out, "::");
}

static void append_each_scope(struct buffer *out, Dwarf_Die *scopes, size_t count,
                              const char *function)
{
    for (size_t i = 0; i < count; i++)
        append_scope(out, &scopes[i], function);
}

static void append_scopes(struct buffer *out, Dwarf_Die *function, const char *name)
{
    Dwarf_Die declaration = declaration_of(*function);
    Dwarf_Die ancestors[MAX_NESTING];
    size_t count = find_ancestors(&declaration, ancestors);

    /* What is exported from a namespace without a mangled name is extern "C". */
    if (count && dwarf_tag(&ancestors[count - 1]) == DW_TAG_namespace &&
        dwarf_hasattr(&declaration, DW_AT_external))
        return;

    /* The body of a function, with its local types, lies outside the scopes that declare it. */
    if (count && dwarf_tag(&ancestors[0]) == DW_TAG_subprogram) {
        Dwarf_Die host = declaration_of(ancestors[0]);
        Dwarf_Die outer[MAX_NESTING];

        append_each_scope(out, outer, find_ancestors(&host, outer), "");
    }
    append_each_scope(out, ancestors, count, name);
}

void dwarf_function_name(Dwarf_Die *function, int language, struct buffer *out)
{
    const char *mangled = mangled_name(function);

    if (mangled) {
        function_name(mangled, out);
        return;
    }

    /* GCC gives no mangled name to a function that is local to its file. */
    const char *name =
        entry_string(function, DW_AT_name) ?: entry_string(function, DW_AT_linkage_name);
    out->size = 0;
    if (name && has_scoped_names(language))
        append_scopes(out, function, name);
    if (name)
        append_part(out, name);
}
