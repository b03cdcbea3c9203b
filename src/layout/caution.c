#include "layout/caution.h"

#include "base/affix.h"
#include "base/file.h"
#include "binary/symbol_table.h"

/* Two structs that have this many fields alike, the first among them, are probably cast to one
 * another. */
#define MIN_COMMON_FIELDS 3
/* A program that exports this many functions does so for plug-ins, and not just to replace
 * malloc(). */
#define MIN_EXPORTS 64

static bool contains_any(const char *text, const char *const *parts)
{
    for (; text && *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool is_system_library(const struct object_image *image)
{
    const char *path = image->path + (starts_with(image->path, "/usr/") ? 4 : 0);

    return image->kind == OBJECT_ELF && starts_with(path, "/lib") && strstr(path, ".so");
}

static bool is_from_system_header(const struct structure *structure)
{
    static const char *const system[] = {"/usr/include/", "/usr/local/include/", "/lib/gcc/",
                                         "/lib/clang/",   "/include/c++/",       NULL};

    return contains_any(structure->declared.file, system);
}

bool is_system_structure(const struct usage *usage)
{
    return is_from_system_header(usage->structure) || is_system_library(usage->image);
}

static bool is_linked_against(const struct object_image *image)
{
    if (image->kind != OBJECT_ELF || !image->binary)
        return false;

    struct symbol_table table = symbol_table_of(image->binary, SHT_DYNSYM);
    size_t wanted = strstr(path_base_name(image->path), ".so") ? 1 : MIN_EXPORTS;
    Elf64_Sym symbol;

    for (size_t i = 1; wanted && symbol_table_get(&table, i, &symbol); i++)
        wanted -= symbol.st_shndx && symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    return !wanted;
}

static bool is_in_public_header(const struct usage *usage)
{
    const char *file = usage->structure->declared.file;
    const char *folder = file ? strcasestr(file, "/include/") : NULL;

    return folder && !contains_any(folder, (const char *[]){"internal", "private", NULL}) &&
           is_linked_against(usage->image);
}

/* The struct that it starts with, by which C spells inheritance; or NULL. */
static const struct structure *header_of(const struct structure *structure)
{
    const struct member *first = structure->members;

    if (structure->is_cpp || structure->is_union || !structure->member_count || !first->nested ||
        first->is_lock || first->is_atomic || first->is_anonymous)
        return NULL;
    return first->nested->size == member_size(first) ? first->nested : NULL;
}

static bool is_object_header(const struct structure *structure)
{
    static const char *const names[] = {"_object",  "PyObject",       "PyVarObject",
                                        "_GObject", "_GTypeInstance", "RBasic"};

    for (size_t i = 0; structure && i < ARRAY_SIZE(names); i++)
        if (strcmp(structure->name, names[i]) == 0)
            return true;
    return false;
}

/* A member without size marks where a range of fields starts or ends, as for a memcpy(). */
static const struct member *find_marker(const struct structure *structure)
{
    for (size_t i = 0; !structure->is_cpp && i + 1 < structure->member_count; i++)
        if (!structure->members[i].bit_size && !structure->members[i].nested)
            return &structure->members[i];
    return NULL;
}

char *caution_for(const struct usage *usage, const struct survey *survey)
{
    const struct structure *structure = usage->structure, *header = header_of(structure);
    const struct member *marker = find_marker(structure);

    if (contains_any(structure->declared.file, (const char *[]){"/uapi/", NULL}))
        return xstrdup("is part of the kernel's interface to programs");
    if (is_from_system_header(structure))
        return xstrdup("comes from a system header");
    if (is_system_library(usage->image))
        return xasprintf("belongs to the system's %s", path_base_name(usage->image->path));
    if (structure->is_packed)
        return xstrdup("is packed, as formats of files and messages are");
    if (marker)
        return xasprintf("marks a range of its fields with %s", marker->name);
    if (is_object_header(structure))
        return xstrdup("is the header of a runtime's objects");
    if (is_object_header(header))
        return xasprintf("starts with %s, as the objects of a runtime's ABI do",
                         structure->members[0].type);
    if (is_in_public_header(usage))
        return xasprintf("is in a public header of %s", path_base_name(usage->image->path));
    vector_for_each (each, &survey->usages) {
        const struct structure *other = (*each)->structure;

        if (other != structure && header && header == header_of(other))
            return xasprintf("starts as %s does, so one may be cast to the other", other->name);
    }
    return NULL;
}

static bool are_alike(const struct member *a, const struct member *b)
{
    return a->bit_offset == b->bit_offset && a->bit_size == b->bit_size &&
           strcmp(a->name, b->name) == 0;
}

static size_t count_alike(const struct structure *a, const struct structure *b)
{
    size_t count = 0, from = 0;

    for (const struct member *own = a->members; own < a->members + a->member_count; own++) {
        while (from < b->member_count && b->members[from].bit_offset < own->bit_offset)
            from++;
        count += from < b->member_count && are_alike(own, &b->members[from]);
    }
    return count;
}

char *caution_for_twins(const struct usage *usage)
{
    const struct structure *structure = usage->structure, *other;
    size_t position = 0;

    if (structure->is_cpp || structure->member_count < MIN_COMMON_FIELDS)
        return NULL;
    while ((other = attributor_next_structure(usage->image->attributor, structure->members[0].name,
                                              &position))) {
        size_t count = count_alike(structure, other);

        if (count >= MIN_COMMON_FIELDS && strcmp(structure->name, other->name) != 0)
            return xasprintf("has %zu fields where %s has them, so one may be cast to the other",
                             count, other->name);
    }
    return NULL;
}
