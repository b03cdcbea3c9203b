/* Shorthands for reading an entry's attributes. Each also looks in the entries that this one
 * completes: its abstract origin and its specification. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/compiler.h"

static inline const char *entry_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline uint64_t entry_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? fallback : value;
}

/* `out` may be `die`. */
static inline bool entry_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), out);
}

static inline bool tag_is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Whether an entry only renames or qualifies the type that it refers to. */
static inline bool tag_is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Declares `child` as a pointer to each child of `parent` in turn. */
#define entry_for_each(child, parent)                                                   \
    for (Dwarf_Die child##_entry, /* NOLINTNEXTLINE(*-macro-parentheses) */             \
             *child = dwarf_child(parent, &child##_entry) == 0 ? &child##_entry : NULL; \
         (child); (child) = dwarf_siblingof(child, child) == 0 ? (child) : NULL)
