#include "binary/type_text.h"

#include <inttypes.h>

#include "base/memory.h"
#include "binary/dwarf_entry.h"

#define MAX_STEPS 32

/* In the order in which they are written, whichever the compiler chose. */
static const struct {
    int tag;
    const char *word;
} qualifiers[] = {
    {DW_TAG_const_type, "const"},
    {DW_TAG_volatile_type, "volatile"},
    {DW_TAG_restrict_type, "restrict"},
    {DW_TAG_atomic_type, "_Atomic"},
};

/* An index into `qualifiers`, or -1. */
static int find_qualifier(int tag)
{
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++) {
        if (qualifiers[i].tag == tag)
            return (int)i;
    }
    return -1;
}

/* C writes a type around the place of the name, from the inside out. */
struct declarator {
    char *text;
    unsigned qualifiers; /* a bit for each that was met, but not yet written */
};

static void surround(struct declarator *declarator, const char *before, const char *after)
{
    AUTO_FREE char *old = declarator->text;

    declarator->text = xasprintf("%s%s%s", before, old, after);
}

static void append_qualifiers(const struct declarator *declarator, struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++) {
        if (declarator->qualifiers & 1U << i)
            buffer_printf(out, "%s ", qualifiers[i].word);
    }
}

static void add_pointer(struct declarator *declarator, const char *sign)
{
    SCOPED(buffer_free) struct buffer before = {0};

    buffer_append_text(&before, sign);
    append_qualifiers(declarator, &before);
    surround(declarator, buffer_text(&before), "");
    declarator->qualifiers = 0;
}

static void add_suffix(struct declarator *declarator, const char *suffix)
{
    if (declarator->text[0] == '*' || declarator->text[0] == '&')
        surround(declarator, "(", ")");
    surround(declarator, "", suffix);
}

static void add_dimensions(struct declarator *declarator, Dwarf_Die *array)
{
    entry_for_each (child, array) {
        uint64_t count = entry_number(child, DW_AT_count,
                                      entry_number(child, DW_AT_upper_bound, UINT64_MAX) + 1);
        AUTO_FREE char *suffix = count ? xasprintf("[%" PRIu64 "]", count) : xstrdup("[]");

        if (strlen(declarator->text) < KIB)
            add_suffix(declarator, suffix);
    }
}

/* False at the type that the declaration starts with. */
static bool add_step(struct declarator *declarator, Dwarf_Die *type)
{
    int tag = dwarf_tag(type), qualifier = find_qualifier(tag);

    if (qualifier >= 0) {
        declarator->qualifiers |= 1U << qualifier;
        return true;
    }
    switch (tag) {
    case DW_TAG_pointer_type:
        add_pointer(declarator, "*");
        return true;
    case DW_TAG_ptr_to_member_type:
        add_pointer(declarator, "::*");
        return true;
    case DW_TAG_reference_type:
        add_pointer(declarator, "&");
        return true;
    case DW_TAG_rvalue_reference_type:
        add_pointer(declarator, "&&");
        return true;
    case DW_TAG_array_type:
        add_dimensions(declarator, type);
        return true;
    case DW_TAG_subroutine_type:
        add_suffix(declarator, "()");
        return true;
    default:
        return false;
    }
}

static const char *keyword(int tag)
{
    switch (tag) {
    case DW_TAG_structure_type:
        return "struct ";
    case DW_TAG_union_type:
        return "union ";
    case DW_TAG_enumeration_type:
        return "enum ";
    default:
        return "";
    }
}

static void append_declaration(Dwarf_Die type, bool found, struct buffer *out)
{
    struct declarator declarator = {xstrdup("")};

    for (int steps = 0; found && steps < MAX_STEPS && add_step(&declarator, &type); steps++)
        found = entry_reference(&type, DW_AT_type, &type);

    AUTO_FREE char *text = declarator.text;
    size_t length = strlen(text);
    append_qualifiers(&declarator, out);
    buffer_printf(out, "%s%s%s%.*s", found ? keyword(dwarf_tag(&type)) : "",
                  found ? dwarf_diename(&type) ?: "{...}" : "void",
                  length && text[0] != '[' ? " " : "",
                  (int)(length - (length && text[length - 1] == ' ')), text);
}

void append_type_text(Dwarf_Die *die, struct buffer *out)
{
    Dwarf_Die type = *die;
    bool found = entry_reference(die, DW_AT_type, &type);

    append_declaration(type, found, out);
}

void append_type_name(Dwarf_Die *type, struct buffer *out)
{
    append_declaration(*type, true, out);
}

bool type_has_name(Dwarf_Die *die, bool (*matches)(const char *name))
{
    Dwarf_Die type = *die;

    for (int steps = 0; steps < MAX_STEPS && entry_reference(&type, DW_AT_type, &type); steps++) {
        int tag = dwarf_tag(&type), qualifier = find_qualifier(tag);
        const char *name = qualifier >= 0 ? qualifiers[qualifier].word : dwarf_diename(&type);

        if (name && matches(name))
            return true;
        if (!tag_is_alias(tag) && tag != DW_TAG_array_type)
            break;
    }
    return false;
}

/* dwarf_decl_file() takes file 0 for none, which in DWARF 5 is the unit's own. */
void append_declaring_file(Dwarf_Die *die, struct buffer *out)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    Dwarf_Die root;
    const char *const *folders;
    size_t count;

    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return;

    const char *file = dwarf_filesrc(files, number, NULL, NULL);
    if (!file)
        return;

    const char *folder =
        dwarf_getsrcdirs(files, &folders, &count) == 0 && count ? folders[0] : NULL;
    size_t length = folder ? strlen(folder) : 0;
    if (length && file[0] != '/' && (strncmp(file, folder, length) != 0 || file[length] != '/'))
        buffer_printf(out, "%s/", folder);
    buffer_append_text(out, file);
}
