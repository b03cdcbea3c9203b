#include "layout/structure_table.h"

#include "binary/dwarf_entry.h"
#include "binary/type_text.h"

const char *structure_table_keep(struct structure_table *table, const char *text)
{
    uint32_t id = string_table_intern(&table->strings, text, strlen(text));

    return table->strings.strings.items[id];
}

static const char *keep_scratch(struct structure_table *table)
{
    const char *text = structure_table_keep(table, buffer_text(&table->scratch));

    table->scratch.size = 0;
    return text;
}

static struct declaration declaration_of(struct structure_table *table, Dwarf_Die die)
{
    append_declaring_file(&die, &table->scratch);
    return (struct declaration){table->scratch.size ? keep_scratch(table) : NULL,
                                entry_number(&die, DW_AT_decl_line, 0)};
}

static bool is_atomic_name(const char *name)
{
    return strcasestr(name, "atomic") || strcmp(name, "refcount_t") == 0;
}

static bool is_volatile_name(const char *name)
{
    return strcmp(name, "volatile") == 0;
}

static bool is_lock_name(const char *name)
{
    static const char *const parts[] = {"mutex",  "spinlock",  "spin_lock",
                                        "rwlock", "seqlock_t", "semaphore"};

    /* Not a template's arguments: a vector of mutexes is not a lock. */
    AUTO_FREE char *own = xstrndup(name, strcspn(name, "<"));
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (strcasestr(own, parts[i]))
            return true;
    }
    return false;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the types nest, which types.h limits */
static struct member describe_field(struct structure_table *table, const struct type *record,
                                    const struct field *field)
{
    const struct type *element = field->type;
    Dwarf_Die die = field->die;

    while (element->kind == TYPE_ARRAY)
        element = element->element;
    append_type_text(&die, &table->scratch);

    struct member member = {
        .type = keep_scratch(table),
        .kind = field->is_base     ? MEMBER_BASE
                : field->is_vtable ? MEMBER_VTABLE
                                   : MEMBER_FIELD,
        .bit_offset = field->bit_offset,
        .bit_size = field->bit_size,
        .alignment = MIN(field->alignment, record->packing ?: UINT32_MAX),
        .storage_size = field->is_bit_field ? field->type->size : 0,
        .is_bit_field = field->is_bit_field,
        .is_flexible = field->is_flexible,
        .is_anonymous = !*field->name && field->type->kind == TYPE_RECORD,
        .is_atomic = type_has_name(&die, is_atomic_name),
        .is_volatile = type_has_name(&die, is_volatile_name),
        .is_array = field->type->kind == TYPE_ARRAY,
        .is_lock = type_has_name(&die, is_lock_name),
    };
    member.name = field->is_vtable ? "_vptr" : structure_table_keep(table, field->name);
    member.declared = declaration_of(table, die);
    member.nested = element->kind == TYPE_RECORD ? structure_table_get(table, element) : NULL;
    return member;
}

const struct structure *structure_table_get(struct structure_table *table,
                                            const struct type *record)
{
    struct structure *structure = map_get(&table->by_type, (uintptr_t)record);

    if (structure)
        return structure;

    struct member *members = xcalloc(record->field_count + 1, sizeof(*members));
    for (size_t i = 0; i < record->field_count; i++)
        members[i] = describe_field(table, record, &record->fields[i]);

    structure = NEW(struct structure);
    *structure = (struct structure){
        .size = record->size,
        .alignment = record->alignment,
        .is_union = record->is_union,
        .is_packed = record->packing,
        .is_cpp = record->is_cpp,
        .declared = declaration_of(table, record->die),
        .members = members,
        .member_count = record->field_count,
    };
    structure->name = *record->name ? structure_table_keep(table, record->name) : "(unnamed)";
    map_insert(&table->by_type, (uintptr_t)record)->pointer = structure;
    return structure;
}
/* NOLINTEND(misc-no-recursion) */

const char *structure_table_path(struct structure_table *table, const struct field_path *path)
{
    struct buffer *text = &table->scratch;

    for (uint32_t i = path->record; i < path->count; i++) {
        const struct path_level *level = &path->levels[i];
        const struct field *field = level->field;
        const char *name = !field ? "" : field->is_vtable ? "_vptr" : field->name;

        if (level->type->kind == TYPE_ARRAY)
            buffer_append_text(text, "[]");
        else if (*name && !field->is_base)
            buffer_printf(text, "%s%s", text->size ? "." : "", name);
    }
    if (!text->size)
        buffer_append_text(text, "(union)");
    return keep_scratch(table);
}

const char *structure_table_full_path(struct structure_table *table, const struct field_path *path)
{
    const char *name = structure_table_get(table, path->levels[path->record].type)->name;
    const char *rest = structure_table_path(table, path);

    buffer_printf(&table->scratch, "%s.%s", name, rest);
    return keep_scratch(table);
}

const char *structure_table_element(struct structure_table *table, const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;

    Dwarf_Die die = type->die;
    if (!die.addr)
        return "void";
    append_type_name(&die, &table->scratch);
    return keep_scratch(table);
}

void structure_table_free(struct structure_table *table)
{
    map_for_each (entry, &table->by_type) {
        struct structure *structure = entry->pointer;

        free((void *)structure->members);
        free(structure);
    }
    map_free(&table->by_type);
    string_table_free(&table->strings);
    buffer_free(&table->scratch);
}
