#include "layout/rewrite.h"

#include "layout/definition.h"
#include "layout/shape.h"

/* How much it is worth that an item stays, against one that is free to move. */
#define WEIGHT_OF_OBSTACLE (1 << 20)
#define WEIGHT_OF_DEFINER (1 << 10)

/* Indexes of items. */
typedef VECTOR(uint32_t) item_list;

static const char *name_of(const struct definition *definition, const struct item *item)
{
    const char *name = definition->structure->members[item->first_member].name;

    return item->kind == ITEM_FIELDS && *name ? name : "the declaration";
}

static struct error *refuse(const struct definition *definition, const struct item *item,
                            const char *reason)
{
    return error_with_hint(error_new("%s on line %u %s", name_of(definition, item),
                                     token_at(definition->tokens, item->tokens.first).line, reason),
                           "move it by hand, or hold it in place with --constraint");
}

/* The items that declare fields, in the wanted order. */
static struct error *order_fields(const struct definition *definition, const uint32_t *order,
                                  item_list *out)
{
    size_t count = definition->structure->member_count;
    AUTO_FREE uint32_t *item_of = xcalloc(count + 1, sizeof(*item_of)); /* 0, a gap, for none */

    vector_for_each (item, &definition->items)
        for (uint32_t m = 0; m < item->member_count; m++)
            item_of[item->first_member + m] = item - definition->items.items;
    for (size_t i = 0; i < count; i++) {
        const struct item *item = &definition->items.items[item_of[order[i]]];

        if (item->kind != ITEM_FIELDS)
            continue;
        if (order[i] == item->first_member)
            vector_push(out, item_of[order[i]]);
        else if (!i || order[i - 1] + 1 != order[i])
            return refuse(definition, item,
                          "is declared by a macro, with others that must leave it");
    }
    return NULL;
}

/* Sets `moves`, by item. */
static struct error *choose_movers(const struct definition *definition, const item_list *fields,
                                   bool *moves)
{
    AUTO_FREE uint32_t *ranks = xcalloc(fields->count + 1, sizeof(*ranks));
    AUTO_FREE uint32_t *weights = xcalloc(fields->count + 1, sizeof(*weights));
    AUTO_FREE bool *stays = xcalloc(fields->count + 1, sizeof(*stays));

    for (size_t i = 0; i < fields->count; i++) {
        const struct item *item = &definition->items.items[fields->items[i]];

        vector_for_each (other, fields)
            ranks[i] += *other < fields->items[i];
        weights[ranks[i]] = item->obstacle                           ? WEIGHT_OF_OBSTACLE
                            : item->defines.count || item->is_welded ? WEIGHT_OF_DEFINER
                                                                     : 1;
    }
    find_unmoved(ranks, fields->count, weights, stays);
    for (size_t i = 0; i < fields->count; i++) {
        const struct item *item = &definition->items.items[fields->items[i]];

        moves[fields->items[i]] = !stays[ranks[i]];
        if (!stays[ranks[i]] && item->obstacle)
            return refuse(definition, item, item->obstacle);
    }
    return NULL;
}

static bool is_directive(const struct definition *definition, const struct item *item)
{
    return item->kind == ITEM_OTHER &&
           token_at(definition->tokens, item->tokens.first).kind == TOKEN_DIRECTIVE;
}

/* Finds the item in [after, before), and outside any #if, that a newcomer should follow.
 * It is next to the field that it is to follow, with that field's #defines; or if
 * there is none, next to the field that it is to precede, so that types at the top stay there. */
static bool find_room(const struct definition *definition, uint32_t after, uint32_t before,
                      uint32_t *out)
{
    const struct item *items = definition->items.items;

    for (uint32_t i = 0; i < before - after; i++) {
        uint32_t at = after ? after + i : before - 1 - i;

        if (items[at].conditions)
            continue;
        while (after && at + 1 < before && is_directive(definition, &items[at + 1]) &&
               items[at + 1].defines.count)
            at++;
        *out = at;
        return true;
    }
    return false;
}

/* All of the items, in their new order. */
static struct error *arrange(const struct definition *definition, const item_list *fields,
                             const bool *moves, item_list *out)
{
    uint32_t count = definition->items.count, next = 0, anchor = 0;

    for (size_t i = 0; i < fields->count; i++) {
        uint32_t item = fields->items[i], room = item;

        if (moves[item]) {
            size_t following = i;

            while (following < fields->count && moves[fields->items[following]])
                following++;
            if (!find_room(definition, anchor,
                           following < fields->count ? fields->items[following] : count - 1, &room))
                return refuse(definition, &definition->items.items[item],
                              "would have to go under an #if");
        }
        for (; next <= room; next++)
            if (!moves[next])
                vector_push(out, next);
        if (moves[item])
            vector_push(out, item);
        else
            anchor = item;
    }
    for (; next < count; next++)
        if (!moves[next])
            vector_push(out, next);
    return NULL;
}

static bool mentions(const struct tokens *tokens, struct token_range range, struct bytes name)
{
    for (size_t at = range.first; at < range.end; at++)
        if (token_equals(tokens, at, name))
            return true;
    return false;
}

/* Whether a field's type or default value is made from the field `name`. */
static bool derives_from(const struct tokens *tokens, const struct item *item, struct bytes name)
{
    bool in_value = false;

    for (size_t at = item->tokens.first; at < item->tokens.end; at++) {
        in_value |= at > item->name && token_is(tokens, at, "= {");
        if (token_equals(tokens, at, name) &&
            (in_value ||
             (token_is(tokens, at - 1, "(") && token_is(tokens, at - 2, "decltype sizeof"))))
            return true;
    }
    return false;
}

static bool needs(const struct tokens *tokens, const struct item *user, const struct item *earlier)
{
    vector_for_each (name, &earlier->defines)
        if (mentions(tokens, user->tokens, *name) || mentions(tokens, user->specifiers, *name))
            return true;
    return user->kind == ITEM_FIELDS && earlier->kind == ITEM_FIELDS && earlier->name != SIZE_MAX &&
           derives_from(tokens, user, token_text(tokens, earlier->name));
}

static struct error *check_arrangement(const struct definition *definition, const item_list *list)
{
    const struct item *items = definition->items.items;
    bool has_changed = false;

    for (uint32_t i = 1; i < list->count; i++) {
        const struct item *item = &items[list->items[i]];

        has_changed |= list->items[i] != i;
        if (item->is_welded && list->items[i - 1] + 1 != list->items[i])
            return refuse(definition, item, "shares a declaration that cannot be split");
        /* The debug information does not have it, so the new offsets were worked out without it. */
        if (item->kind == ITEM_PADDING && has_changed)
            return refuse(definition, item, "is a bit-field without a name, which would shift");
        for (uint32_t j = i + 1; has_changed && j < list->count; j++)
            if (list->items[j] < list->items[i] &&
                needs(definition->tokens, item, &items[list->items[j]]))
                return refuse(definition, item, "would come before something that it uses");
    }
    return NULL;
}

static bool is_named_field(const struct item *item)
{
    return item->kind == ITEM_FIELDS && item->name != SIZE_MAX;
}

/* Members are initialised in the order of their declarations, whatever a constructor's list says.
 */
static struct error *check_constructors(const struct definition *definition, const item_list *list)
{
    const struct tokens *tokens = definition->tokens;
    AUTO_FREE initialiser_list initialisers =
        find_initialisers(tokens, (struct token_range){definition->open + 1, definition->close});

    vector_for_each (initialiser, &initialisers) {
        const struct item *user = NULL;

        vector_for_each (index, list) {
            const struct item *item = &definition->items.items[*index];

            if (!is_named_field(item))
                continue;

            struct bytes name = token_text(tokens, item->name);
            if (token_equals(tokens, initialiser->name, name))
                user = item;
            else if (user && item < user && initialiser_uses(tokens, initialiser, name))
                return refuse(definition, user,
                              "would come before a member that a constructor makes it from");
        }
    }
    return NULL;
}

struct writer {
    const struct definition *definition;
    struct bytes text;
    struct buffer *out;
    const char *line_break; /* a space, if the whole body is on one line */
    const char *access;
};

static void copy_text(struct writer *writer, size_t start, size_t end)
{
    buffer_append(writer->out, writer->text.data + start, end - start);
}

static void copy_indent(struct writer *writer, size_t token)
{
    size_t start = line_start(writer->text, token_at(writer->definition->tokens, token).start);

    if (*writer->line_break != ' ')
        copy_text(writer, start, skip_blanks(writer->text, start));
}

static void break_line(struct writer *writer)
{
    struct buffer *out = writer->out;

    if (!out->size || out->data[out->size - 1] != (*writer->line_break == ' ' ? ' ' : '\n'))
        buffer_append_text(out, writer->line_break);
}

static void restore_access(struct writer *writer, const struct item *item)
{
    if (item->kind != ITEM_LABEL && strcmp(item->access, writer->access) != 0) {
        break_line(writer);
        copy_indent(writer, writer->definition->close);
        buffer_printf(writer->out, "%s:%s", item->access, writer->line_break);
    }
    writer->access = item->access;
}

/* Writes what comes before an item's first token, after something else than in the source. */
static void write_opening(struct writer *writer, const struct item *item)
{
    const struct tokens *tokens = writer->definition->tokens;
    size_t code = token_at(tokens, item->tokens.first).start;
    size_t own_line = MAX(line_start(writer->text, code), item->start);

    break_line(writer);
    copy_text(writer, item->start, own_line);
    copy_indent(writer, item->specifiers.first);
    copy_text(writer, skip_blanks(writer->text, own_line), code);
    if (item->continues) {
        copy_text(writer, token_at(tokens, item->specifiers.first).start,
                  token_at(tokens, item->specifiers.end - 1).end);
        buffer_append_text(writer->out, " ");
    }
}

static void write_item(struct writer *writer, const struct item *item, bool joins_previous,
                       bool joins_next)
{
    const struct tokens *tokens = writer->definition->tokens;
    bool starts_line = writer->text.data[item->start - 1] == '\n';
    size_t start = item->start;

    if (item->kind == ITEM_GAP) {
        if (!joins_previous && starts_line)
            break_line(writer);
        copy_text(writer, start, item->end);
        return;
    }
    restore_access(writer, item);
    if (!joins_previous && starts_line && !item->continues) {
        break_line(writer);
    } else if (!joins_previous) {
        write_opening(writer, item);
        start = token_at(tokens, item->tokens.first).start;
    }

    struct token last = token_at(tokens, item->tokens.end - 1);
    if (!joins_next && token_is(tokens, item->tokens.end - 1, ",")) {
        copy_text(writer, start, last.start);
        buffer_append_text(writer->out, ";");
        start = last.end;
    }
    copy_text(writer, start, item->end);
}

static void write_body(const struct definition *definition, const item_list *list, struct edit *out)
{
    struct bytes text = definition->tokens->text;
    const struct item *items = definition->items.items;

    out->start = token_at(definition->tokens, definition->open).end;
    out->end = token_at(definition->tokens, definition->close).start;

    const uint8_t *newline = memchr(text.data + out->start, '\n', out->end - out->start);
    struct writer writer = {definition, text, &out->text,
                            !newline              ? " "
                            : newline[-1] == '\r' ? "\r\n"
                                                  : "\n",
                            items[0].access};
    for (size_t i = 0; i < list->count; i++)
        write_item(&writer, &items[list->items[i]], !i || list->items[i - 1] + 1 == list->items[i],
                   i + 1 == list->count || list->items[i] + 1 == list->items[i + 1]);
}

struct error *rewrite_structure(const struct tokens *tokens, const struct structure *structure,
                                const uint32_t *order, struct edit *out)
{
    SCOPED(definition_free) struct definition definition = {0};
    AUTO_FREE item_list fields = {0};
    AUTO_FREE item_list arranged = {0};

    TRY(definition_find(tokens, structure, &definition));
    TRY(order_fields(&definition, order, &fields));

    AUTO_FREE bool *moves = xcalloc(definition.items.count, sizeof(*moves));
    TRY(choose_movers(&definition, &fields, moves));
    TRY(arrange(&definition, &fields, moves, &arranged));
    TRY(check_arrangement(&definition, &arranged));
    TRY(check_constructors(&definition, &arranged));
    write_body(&definition, &arranged, out);
    return NULL;
}
