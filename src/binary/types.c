#include "binary/types.h"

#include <xxhash.h>

#include "base/affix.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/vector.h"
#include "binary/dwarf_entry.h"

#define MAX_NESTING 64
#define MAX_ALIASES 32
#define MAX_DIMENSIONS 16
#define MAX_FIELDS 65536
#define MAX_TYPES (2 * MIB)
#define MAX_TYPE_SIZE ((uint64_t)1 << 40)
#define MAX_ALIGNMENT MIB
#define MAX_PACKING 16

struct types {
    struct dwarf_index *index;
    struct map by_entry;
    struct map by_fingerprint; /* records */
    VECTOR(struct type *) all;
    struct type unknown;
    int depth;
    size_t position_in_index; /* of the first that type_extensions() has not read */
};

struct types *types_new(struct dwarf_index *index)
{
    struct types *types = NEW(struct types);

    types->index = index;
    types->unknown = (struct type){TYPE_UNKNOWN, .alignment = 1, .name = ""};
    return types;
}

void types_free(struct types *types)
{
    if (!types)
        return;
    vector_for_each (type, &types->all) {
        free((*type)->fields);
        free(*type);
    }
    vector_free(&types->all);
    map_free(&types->by_entry);
    map_free(&types->by_fingerprint);
    free(types);
}

/* Aligned as a scalar of that size would be. */
static struct type *add_type(struct types *types, enum type_kind kind, Dwarf_Die *die,
                             uint64_t size)
{
    struct type *type = NEW(struct type);

    size = MIN(size, MAX_TYPE_SIZE);
    *type = (struct type){kind, size ? MIN(size & -size, 64) : 1, size, .name = "", .die = *die};
    vector_push(&types->all, type);
    return type;
}

static uint64_t hash_text(uint64_t state, const char *text)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), state) : state;
}

/* The alignment that an entry or a typedef behind it asks for, or 0. */
static uint32_t stated_alignment(Dwarf_Die die)
{
    for (int count = 0; count < MAX_ALIASES; count++) {
        uint64_t alignment = entry_number(&die, DW_AT_alignment, 0);

        if (alignment)
            return MIN(alignment & -alignment, MAX_ALIGNMENT);
        if (!entry_reference(&die, DW_AT_type, &die) || !tag_is_alias(dwarf_tag(&die)))
            break;
    }
    return 0;
}

/* False for what takes no fixed place in an object: a static member, a virtual base, a method. */
static bool field_position(Dwarf_Die *die, uint64_t *bit_offset)
{
    int tag = dwarf_tag(die);
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    Dwarf_Sword from_top;
    Dwarf_Op *ops;
    size_t count;

    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        dwarf_hasattr(die, DW_AT_declaration))
        return false;
    if (dwarf_attr(die, DW_AT_data_member_location, &attribute) &&
        dwarf_formudata(&attribute, &offset) != 0) {
        if (dwarf_getlocation(&attribute, &ops, &count) != 0 || count != 1)
            return false;
        offset = ops[0].number;
    }
    *bit_offset = offset * 8 + entry_number(die, DW_AT_data_bit_offset, 0);

    /* The older form counts from the top bit of the storage unit. */
    if (dwarf_attr(die, DW_AT_bit_offset, &attribute) &&
        dwarf_formsdata(&attribute, &from_top) == 0)
        *bit_offset += entry_number(die, DW_AT_byte_size, 0) * 8 - from_top -
                       entry_number(die, DW_AT_bit_size, 0);
    return *bit_offset < MAX_TYPE_SIZE * 8;
}

/* The first name on the way down from an entry's type, which is alike in every unit. */
static const char *first_type_name(Dwarf_Die die)
{
    for (int count = 0; count < MAX_ALIASES && entry_reference(&die, DW_AT_type, &die); count++) {
        if (dwarf_hasattr(&die, DW_AT_name))
            return dwarf_diename(&die);
    }
    return NULL;
}

/* Tells definitions apart without reading the types of their members. */
static uint64_t fingerprint(Dwarf_Die *die, const char *name)
{
    uint64_t hash = hash_word(hash_text(0, name), entry_number(die, DW_AT_byte_size, 0));
    uint64_t bit_offset;

    hash = hash_word(hash, entry_number(die, DW_AT_decl_line, 0));
    entry_for_each (child, die) {
        if (!field_position(child, &bit_offset))
            continue;
        hash = hash_word(hash, bit_offset);
        /* Compilers name the vtable pointer differently. */
        if (!dwarf_hasattr(child, DW_AT_artificial))
            hash = hash_text(hash_text(hash, dwarf_diename(child)), first_type_name(*child));
    }
    return hash;
}

/* NOLINTBEGIN(misc-no-recursion): types nest, no deeper than MAX_NESTING */
static struct field read_field(struct types *types, Dwarf_Die *die, uint64_t bit_offset)
{
    const struct type *type = type_of(types, die);
    struct field field = {
        .name = dwarf_diename(die) ?: "",
        .type = type,
        .bit_offset = bit_offset,
        .bit_size = MIN(entry_number(die, DW_AT_bit_size, type->size * 8), MAX_TYPE_SIZE * 8),
        .alignment = stated_alignment(*die) ?: type->alignment,
        .is_base = dwarf_tag(die) == DW_TAG_inheritance,
        .is_bit_field = dwarf_hasattr(die, DW_AT_bit_size),
        .die = *die,
    };

    field.is_vtable = starts_with(field.name, "_vptr") && dwarf_hasattr(die, DW_AT_artificial);
    if (field.is_base && type->kind == TYPE_RECORD) {
        field.name = type->name;
        if (type->size == 1 &&
            (!type->field_count || !type->fields[type->field_count - 1].bit_size))
            field.bit_size = 0;
    }
    return field;
}

static void read_fields(struct types *types, struct type *record)
{
    VECTOR(struct field) fields = {0};
    uint64_t bit_offset;

    entry_for_each (child, &record->die) {
        record->is_cpp |=
            dwarf_tag(child) == DW_TAG_subprogram || dwarf_tag(child) == DW_TAG_inheritance;
        if (fields.count == MAX_FIELDS || !field_position(child, &bit_offset))
            continue;

        struct field field = read_field(types, child, bit_offset);
        vector_push(&fields, field);

        /* They come in order, but for a primary base or a vtable pointer. */
        size_t at = fields.count - 1;
        for (; at && fields.items[at - 1].bit_offset > bit_offset; at--)
            fields.items[at] = fields.items[at - 1];
        fields.items[at] = field;
    }
    record->fields = fields.items;
    record->field_count = fields.count;
}

static bool is_misplaced(const struct field *field)
{
    uint64_t unit = (uint64_t)MAX(field->alignment, 1) * 8;

    if (field->is_bit_field)
        return field->bit_offset % unit + field->bit_size > field->type->size * 8;
    return field->bit_offset % unit;
}

static bool fits_packing(const struct type *record, uint32_t packing)
{
    for (size_t i = 0; i < record->field_count; i++) {
        const struct field *field = &record->fields[i];

        if (!field->is_bit_field && field->bit_offset / 8 % MIN(MAX(field->alignment, 1), packing))
            return false;
    }
    return record->size % packing == 0;
}

/* The N of "#pragma pack(N)". Of those that fit, the largest cannot make a new order seem smaller
 * than it will be. */
static uint32_t infer_packing(const struct type *record)
{
    uint32_t packing = MIN(record->alignment, MAX_PACKING);

    while (packing > 1 && !fits_packing(record, packing))
        packing /= 2;
    return packing;
}

/* DWARF gives neither the alignment of a record nor whether it is packed. */
static void infer_layout(struct type *record)
{
    bool is_packed = false;

    record->alignment = 1;
    for (size_t i = 0; i < record->field_count; i++) {
        struct field *field = &record->fields[i];
        const struct type *type = field->type;
        bool is_last = i + 1 == record->field_count;

        record->alignment = MAX(record->alignment, field->alignment);
        is_packed |= is_misplaced(field);
        if (is_last && !record->is_union)
            field->is_flexible = type->kind == TYPE_ARRAY ? type->size <= type->element->size
                                                          : type_is_open_ended(type);
        /* What follows a base class can lie in its padding. */
        if (field->is_base && !is_last && field[1].bit_offset > field->bit_offset)
            field->bit_size = MIN(field->bit_size, field[1].bit_offset - field->bit_offset);
    }
    if (is_packed || record->size % record->alignment)
        record->alignment = record->packing = infer_packing(record);

    uint32_t stated = stated_alignment(record->die);
    record->alignment = MAX(record->alignment, stated);
}

static void link_extension(struct type *record)
{
    struct type *start = record->field_count ? (struct type *)record->fields[0].type : NULL;

    if (!start || start->kind != TYPE_RECORD || record->is_union || record->is_cpp ||
        record->fields[0].bit_offset)
        return;
    record->next_extension = start->first_extension;
    start->first_extension = record;
}

static const struct type *read_record(struct types *types, Dwarf_Die *die)
{
    Dwarf_Die definitions[2];

    if (entry_reference(die, DW_AT_signature, &definitions[0]))
        return type_at(types, &definitions[0]);

    const char *name = dwarf_index_name(types->index, die);
    if (dwarf_hasattr(die, DW_AT_declaration))
        return name && dwarf_index_types(types->index, name, INDEX_IF_SMALL, definitions, 2) == 1
                   ? type_at(types, &definitions[0])
                   : &types->unknown;

    uint64_t key = fingerprint(die, name);
    struct type *record = map_get(&types->by_fingerprint, key);
    if (record)
        return record;

    record = add_type(types, TYPE_RECORD, die, entry_number(die, DW_AT_byte_size, 0));
    record->name = name ?: "";
    record->is_union = dwarf_tag(die) == DW_TAG_union_type;
    record->is_cpp = dwarf_index_is_cpp(types->index, die) || strpbrk(record->name, ":<");
    read_fields(types, record);
    infer_layout(record);
    link_extension(record);
    map_insert(&types->by_fingerprint, key)->pointer = record;
    return record;
}

static const struct type *read_array(struct types *types, Dwarf_Die *die)
{
    const struct type *type = type_of(types, die);
    uint64_t counts[MAX_DIMENSIONS], size;
    size_t dimensions = 0;

    entry_for_each (child, die) {
        if (dwarf_tag(child) == DW_TAG_subrange_type && dimensions < MAX_DIMENSIONS)
            counts[dimensions++] = entry_number(
                child, DW_AT_count, entry_number(child, DW_AT_upper_bound, UINT64_MAX) + 1);
    }
    while (dimensions--) {
        if (__builtin_mul_overflow(type->size, counts[dimensions], &size))
            return &types->unknown;

        struct type *array = add_type(types, TYPE_ARRAY, die, size);
        array->element = type;
        if (!dwarf_hasattr(die, DW_AT_GNU_vector))
            array->alignment = type->alignment;
        type = array;
    }
    return type;
}

static const struct type *read_alias(struct types *types, Dwarf_Die *die)
{
    const struct type *type = type_of(types, die);

    if (type->kind == TYPE_RECORD && !*type->name && dwarf_tag(die) == DW_TAG_typedef)
        ((struct type *)type)->name = dwarf_index_name(types->index, die) ?: "";
    return type;
}

static const struct type *read_base_type(struct types *types, Dwarf_Die *die)
{
    uint64_t encoding = entry_number(die, DW_AT_encoding, 0);
    bool is_complex = encoding == DW_ATE_complex_float;
    struct type *type =
        add_type(types, is_complex || encoding == DW_ATE_float ? TYPE_FLOAT : TYPE_INTEGER, die,
                 entry_number(die, DW_AT_byte_size, 0));

    if (is_complex && type->alignment > 1)
        type->alignment /= 2;
    return type;
}

static const struct type *read_member_pointer(struct types *types, Dwarf_Die *die)
{
    bool is_method = type_of(types, die)->kind == TYPE_FUNCTION;
    struct type *type = add_type(types, TYPE_INTEGER, die, is_method ? 16 : 8);

    type->alignment = 8;
    return type;
}

static const struct type *read_type(struct types *types, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);

    if (tag_is_alias(tag))
        return read_alias(types, die);
    if (tag_is_record(tag))
        return read_record(types, die);
    switch (tag) {
    case DW_TAG_array_type:
        return read_array(types, die);
    case DW_TAG_base_type:
        return read_base_type(types, die);
    case DW_TAG_enumeration_type:
        return add_type(types, TYPE_INTEGER, die, entry_number(die, DW_AT_byte_size, 4));
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_unspecified_type: /* nullptr_t */
        return add_type(types, TYPE_POINTER, die, 8);
    case DW_TAG_ptr_to_member_type:
        return read_member_pointer(types, die);
    case DW_TAG_subroutine_type:
        return add_type(types, TYPE_FUNCTION, die, 0);
    default:
        return &types->unknown;
    }
}

const struct type *type_at(struct types *types, Dwarf_Die *die)
{
    uintptr_t key = (uintptr_t)die->addr;
    const struct type *type = map_get(&types->by_entry, key);

    if (type || types->depth == MAX_NESTING || types->by_entry.count >= MAX_TYPES)
        return type ?: &types->unknown;

    /* A damaged type that contains itself finds this. */
    map_insert(&types->by_entry, key)->pointer = &types->unknown;
    types->depth++;
    type = read_type(types, die);
    types->depth--;
    map_insert(&types->by_entry, key)->pointer = (void *)type;
    return type;
}

const struct type *type_of(struct types *types, Dwarf_Die *die)
{
    Dwarf_Die target;

    return entry_reference(die, DW_AT_type, &target) ? type_at(types, &target) : &types->unknown;
}
/* NOLINTEND(misc-no-recursion) */

const struct type *type_target(struct types *types, const struct type *type)
{
    struct type *own = (struct type *)type;

    if (type->kind != TYPE_POINTER && type->kind != TYPE_FUNCTION)
        return &types->unknown;
    if (!own->target)
        own->target = type_of(types, &own->die);
    return own->target;
}

const struct type *type_extensions(struct types *types, const struct type *record)
{
    Dwarf_Die die;

    while (dwarf_index_next_type(types->index, &types->position_in_index, &die))
        type_at(types, &die);
    return record->first_extension;
}
