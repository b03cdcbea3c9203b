#include "binary/variables.h"

#include "base/affix.h"
#include "binary/dwarf_entry.h"

#define MAX_NESTING 256
#define MAX_PLACES MIB
#define MAX_RANGES 4096
#define MAX_VISITS (4 * MIB)

typedef VECTOR(struct code_range) range_list;

struct reader {
    struct types *types;
    const struct dwarf_unit *unit;
    struct variables *out;
    size_t visits;
};

static range_list ranges_of(const struct dwarf_unit *unit, Dwarf_Die *die)
{
    uint64_t split_base = dwarf_hasattr(die, DW_AT_ranges) ? unit->split_base : 0;
    Dwarf_Addr base = 0, start, end;
    range_list ranges = {0};

    for (ptrdiff_t next = 0;
         ranges.count < MAX_RANGES && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        uint64_t bias = base ? 0 : split_base;

        if (start < end)
            vector_push(&ranges, (struct code_range){start + bias, end + bias});
    }
    return ranges;
}

static bool is_register(const Dwarf_Op *op, unsigned first, uint8_t *reg)
{
    if (op->atom < first || op->atom >= first + GENERAL_REGISTERS)
        return false;
    *reg = op->atom - first;
    return true;
}

static bool is_entry_value(Dwarf_Attribute *location, const Dwarf_Op *op, uint8_t *reg)
{
    Dwarf_Attribute inner;
    Dwarf_Op *ops;
    size_t count;

    return (op->atom == DW_OP_entry_value || op->atom == DW_OP_GNU_entry_value) &&
           dwarf_getlocation_attr(location, op, &inner) == 0 &&
           dwarf_getlocation(&inner, &ops, &count) == 0 && count == 1 &&
           is_register(ops, DW_OP_reg0, reg);
}

static bool is_constant(const Dwarf_Op *op, uint64_t *value)
{
    bool is_literal = op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31;

    *value = is_literal ? (uint64_t)op->atom - DW_OP_lit0 : op->number;
    return is_literal || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

/* Reads the expressions that are one register plus constants. */
static bool parse_place(Dwarf_Attribute *location, const Dwarf_Op *op, const Dwarf_Op *end,
                        struct place *place)
{
    uint64_t offset = 0, constant;

    place->kind = PLACE_VALUE;
    place->offset = 0;
    if (op == end || is_register(op, DW_OP_reg0, &place->reg))
        return op + 1 == end;

    bool from_entry = is_entry_value(location, op, &place->reg);
    if (op->atom == DW_OP_fbreg)
        place->reg = FRAME_BASE;
    else if (!from_entry && !is_register(op, DW_OP_breg0, &place->reg))
        return false;
    if (!from_entry)
        offset = op->number;

    for (op++; op < end; op++) {
        if (op->atom == DW_OP_plus_uconst)
            offset += op->number;
        else if (op + 1 < end && is_constant(op, &constant) &&
                 (op[1].atom == DW_OP_plus || op[1].atom == DW_OP_minus))
            offset += (++op)->atom == DW_OP_plus ? constant : -constant;
        else
            break;
    }
    place->offset = (int32_t)offset;
    place->kind = op == end ? PLACE_MEMORY : from_entry ? PLACE_ENTRY_VALUE : PLACE_VALUE;
    return op == end ? !from_entry : op + 1 == end && op->atom == DW_OP_stack_value;
}

static void add_pieces(struct reader *reader, Dwarf_Attribute *location, const Dwarf_Op *ops,
                       size_t count, struct place place)
{
    if (!count)
        return;
    for (const Dwarf_Op *first = ops, *end = ops + count; first < end;) {
        const Dwarf_Op *last = first;

        while (last < end && last->atom != DW_OP_piece)
            last++;
        place.piece_size = last < end ? last->number : MIN(place.type->size, UINT32_MAX);
        if (parse_place(location, first, last, &place) && reader->out->places.count < MAX_PLACES)
            vector_push(&reader->out->places, place);
        place.piece_offset += place.piece_size;
        first = last + (last < end);
    }
}

static void add_variable(struct reader *reader, Dwarf_Die *die, const range_list *scope)
{
    Dwarf_Attribute location;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (!dwarf_attr(die, DW_AT_location, &location))
        return;

    const struct type *type = type_of(reader->types, die);
    if (type->kind != TYPE_POINTER && type->kind != TYPE_RECORD && type->kind != TYPE_ARRAY)
        return;

    const char *name = dwarf_diename(die);
    for (ptrdiff_t next = 0;
         (next = dwarf_getlocations(&location, next, &base, &start, &end, &ops, &count)) > 0;) {
        if (end != (Dwarf_Addr)-1) {
            uint64_t bias = base ? 0 : reader->unit->split_base;

            add_pieces(reader, &location, ops, count,
                       (struct place){start + bias, end + bias, .type = type, .name = name});
            continue;
        }
        vector_for_each (range, scope)
            add_pieces(reader, &location, ops, count,
                       (struct place){range->start, range->end, .is_home = true, .type = type,
                                      .name = name});
    }
}

static void add_call(struct variables *out, Dwarf_Die *site)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    Dwarf_Die callee;

    if (dwarf_formaddr(dwarf_attr(site, DW_AT_call_return_pc, &attribute)
                           ?: dwarf_attr(site, DW_AT_low_pc, &attribute),
                       &address) == 0 &&
        (entry_reference(site, DW_AT_call_origin, &callee) ||
         entry_reference(site, DW_AT_abstract_origin, &callee))) {
        vector_push(&out->callees, callee);
        map_insert(&out->callee_by_return, address)->number = out->callees.count;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_NESTING */
static void add_scope(struct reader *reader, Dwarf_Die *scope, int depth)
{
    AUTO_FREE range_list ranges = ranges_of(reader->unit, scope);

    entry_for_each (child, scope) {
        if (++reader->visits > MAX_VISITS)
            return;
        switch (dwarf_tag(child)) {
        case DW_TAG_formal_parameter:
        case DW_TAG_variable:
            add_variable(reader, child, &ranges);
            break;
        case DW_TAG_call_site:
        case DW_TAG_GNU_call_site:
            add_call(reader->out, child);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_inlined_subroutine:
        case DW_TAG_GNU_formal_parameter_pack:
            if (depth < MAX_NESTING)
                add_scope(reader, child, depth + 1);
            break;
        default:
            break;
        }
    }
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct code_range *)left)->start,
                   ((const struct code_range *)right)->start);
}

void variables_read(struct types *types, const struct dwarf_unit *unit, Dwarf_Die *function,
                    struct variables *out)
{
    AUTO_FREE range_list ranges = ranges_of(unit, function);
    struct reader reader = {types, unit, out};
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    /* Compilers list the part that is entered before the cold one, wherever they lie. */
    out->entry = ranges.count ? ranges.items[0].start : 0;
    vector_sort(&ranges, compare_ranges);
    vector_for_each (range, &ranges) {
        if (!out->ranges.count || range->start >= out->ranges.items[out->ranges.count - 1].end)
            vector_push(&out->ranges, *range);
    }

    out->frame_register = CALL_FRAME;
    if (dwarf_attr(function, DW_AT_frame_base, &attribute) &&
        dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1)
        is_register(ops, DW_OP_reg0, &out->frame_register);
    add_scope(&reader, function, 0);
}

void variables_free(struct variables *variables)
{
    vector_free(&variables->ranges);
    vector_free(&variables->places);
    vector_free(&variables->callees);
    map_free(&variables->callee_by_return);
}

/* A function's own code says where its parameters are, even if the compiler has dropped some. */
static void locate_arguments(struct types *types, Dwarf_Die *function, uint64_t entry,
                             struct signature *out)
{
    entry_for_each (child, function) {
        Dwarf_Attribute location;
        Dwarf_Op *ops;
        size_t count;
        uint8_t reg;

        if (dwarf_tag(child) == DW_TAG_formal_parameter &&
            dwarf_attr(child, DW_AT_location, &location) &&
            dwarf_getlocation_addr(&location, entry, &ops, &count, 1) == 1 && count == 1 &&
            is_register(ops, DW_OP_reg0, &reg) && type_of(types, child)->kind == TYPE_POINTER)
            out->arguments[reg] = type_of(types, child);
    }
}

/* By the System V convention, as far as the first struct, whose passing has many rules. */
static void assign_arguments(struct types *types, Dwarf_Die *function, struct signature *out)
{
    static const uint8_t registers[] = {5, 4, 1, 2, 8, 9};
    size_t used = 0;

    if (out->result->kind == TYPE_RECORD)
        return;
    entry_for_each (child, function) {
        if (dwarf_tag(child) != DW_TAG_formal_parameter)
            continue;

        const struct type *type = type_of(types, child);
        if (type->kind == TYPE_FLOAT)
            continue;
        if (used == ARRAY_SIZE(registers) || type->size > 8 ||
            (type->kind != TYPE_POINTER && type->kind != TYPE_INTEGER))
            return;
        out->arguments[registers[used++]] = type->kind == TYPE_POINTER ? type : NULL;
    }
}

static bool returns_first_argument(Dwarf_Die *function)
{
    static const char *const names[] = {"memcpy", "memmove", "memset", "strcpy", "strncpy"};
    const char *name = dwarf_diename(function) ?: "";

    name += starts_with(name, "__builtin_") ? 10 : 0;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

struct signature signature_read(struct types *types, Dwarf_Die *function, uint64_t entry)
{
    struct signature signature = {
        .result = type_of(types, function),
        .never_returns = dwarf_hasattr_integrate(function, DW_AT_noreturn),
        .returns_first_argument = returns_first_argument(function),
    };

    if (entry)
        locate_arguments(types, function, entry, &signature);
    else
        assign_arguments(types, function, &signature);
    return signature;
}
