#include "binary/dwarf_scopes.h"

#include <dwarf.h>

#define MAX_NESTING 256
#define MAX_VISITS                                                                \
    (16 * MIB) /* damaged sibling links can lead over the same entries many times \
                */
#define MAX_TOTAL_SPANS (16 * MIB)

enum search {
    FIND_INLINED_CALLS,
    FIND_FUNCTIONS,
    FIND_NESTED_FUNCTIONS, /* also within types and other functions, which takes much longer */
};

static bool is_worth_entering(enum search search, int tag)
{
    switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return search != FIND_INLINED_CALLS;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return search != FIND_FUNCTIONS;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subprogram:
        return search == FIND_NESTED_FUNCTIONS;
    default:
        return false;
    }
}

static struct spans find_children(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                                  Dwarf_Die parent, enum search search)
{
    int wanted = search == FIND_INLINED_CALLS ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
    struct spans children = {scopes->code_start};
    Dwarf_Die path[MAX_NESTING];
    int depth = dwarf_child(&parent, &path[0]) == 0 ? 0 : -1;

    for (size_t visits = 0; depth >= 0 && visits < MAX_VISITS; visits++) {
        Dwarf_Die *die = &path[depth];
        int tag = dwarf_tag(die);

        if (tag == wanted && dwarf_add_spans(die, unit->split_base, &children, scopes->all.count))
            vector_push(&scopes->all, (struct dwarf_scope){*die});
        if (is_worth_entering(search, tag) && depth + 1 < MAX_NESTING &&
            dwarf_child(die, &path[depth + 1]) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
    spans_sort(&children);
    spans_link(&children);
    return children;
}

static const struct span *find_child(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                                     uint32_t index, enum search search, uint64_t elf_address)
{
    struct dwarf_scope *scope = &scopes->all.items[index];
    bool *done = search == FIND_NESTED_FUNCTIONS ? &scope->indexed_deeply : &scope->indexed;

    if (!*done && scopes->span_count < MAX_TOTAL_SPANS) {
        *done = true;
        struct spans children = find_children(scopes, unit, scope->die, search);

        scope = &scopes->all.items[index]; /* it may have moved */
        spans_free(&scope->children);
        scope->children = children;
        scopes->span_count += children.list.count;
    }
    return spans_find(&scope->children, elf_address);
}

static uint32_t scope_of_unit(struct dwarf_scopes *scopes, const struct dwarf_unit *unit)
{
    vector_extend_to(&scopes->by_unit, unit->number + 1);
    if (!scopes->by_unit.items[unit->number]) {
        vector_push(&scopes->all, (struct dwarf_scope){unit->root});
        scopes->by_unit.items[unit->number] = scopes->all.count;
    }
    return scopes->by_unit.items[unit->number] - 1;
}

size_t dwarf_scopes_find(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
                         uint64_t elf_address, uint32_t *out, size_t capacity)
{
    uint32_t root = scope_of_unit(scopes, unit);
    const struct span *span =
        find_child(scopes, unit, root, FIND_FUNCTIONS, elf_address)
            ?: find_child(scopes, unit, root, FIND_NESTED_FUNCTIONS, elf_address);
    size_t count = 0;

    while (span && count < capacity) {
        out[count] = span->value;
        span = find_child(scopes, unit, out[count++], FIND_INLINED_CALLS, elf_address);
    }
    return count;
}

void dwarf_scopes_free(struct dwarf_scopes *scopes)
{
    vector_for_each (scope, &scopes->all)
        spans_free(&scope->children);
    vector_free(&scopes->all);
    vector_free(&scopes->by_unit);
}
