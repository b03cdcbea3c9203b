#include "layout/definition.h"

#include <ctype.h>

#include "base/affix.h"

#define FROM_MACRO "is declared by a macro"
#define UNDER_IF "is under an #if"
#define ACCESS_KEYWORDS "public protected private"
/* How far above its name or its brace a struct's keyword can be. */
#define MAX_HEAD_LINES 3

struct scanner {
    struct definition *definition;
    const struct tokens *tokens;
    uint32_t next_member;
    uint32_t conditions;
    const char *access;
};

static struct error *mismatch(struct error *error)
{
    return error_with_hint(error_wrap(error, "the source no longer matches the binary"),
                           "rebuild and record again, or go back to the source that was built");
}

/* The field that the source should declare next, or NULL. */
static const struct member *expected(struct scanner *scanner)
{
    const struct structure *structure = scanner->definition->structure;

    while (scanner->next_member < structure->member_count &&
           structure->members[scanner->next_member].kind != MEMBER_FIELD)
        scanner->next_member++;
    return scanner->next_member < structure->member_count
               ? &structure->members[scanner->next_member]
               : NULL;
}

static uint32_t line_of(const struct member *member)
{
    return member->declared.line || !member->is_anonymous || !member->nested
               ? member->declared.line
               : member->nested->declared.line;
}

static bool expects_within(struct scanner *scanner, struct token_range range)
{
    const struct member *member = expected(scanner);

    return member && line_of(member) >= token_at(scanner->tokens, range.first).line &&
           line_of(member) <= token_at(scanner->tokens, range.end - 1).line;
}

static struct item *add_item(struct scanner *scanner, enum item_kind kind, struct token_range range)
{
    struct definition *definition = scanner->definition;

    vector_push(&definition->items, (struct item){
                                        .kind = kind,
                                        .tokens = range,
                                        .conditions = scanner->conditions,
                                        .access = scanner->access,
                                        .name = SIZE_MAX,
                                        .specifiers = {range.first, range.first},
                                    });
    return &definition->items.items[definition->items.count - 1];
}

static void take_member(struct scanner *scanner, struct item *item)
{
    item->kind = ITEM_FIELDS;
    item->first_member = item->member_count++ ? item->first_member : scanner->next_member;
    scanner->next_member++;
    if (scanner->conditions)
        item->obstacle = UNDER_IF;
}

static void take_macro_members(struct scanner *scanner, struct item *item)
{
    while (expects_within(scanner, item->tokens)) {
        take_member(scanner, item);
        item->obstacle = FROM_MACRO;
    }
}

/* Follows the #if and #endif in `range`. Other directives can change what any later text means. */
static struct error *follow_directives(struct scanner *scanner, struct token_range range)
{
    for (size_t at = range.first; at < range.end; at++) {
        if (token_at(scanner->tokens, at).kind != TOKEN_DIRECTIVE)
            continue;

        struct bytes verb = directive_word(scanner->tokens, at, 0);
        if (bytes_start_with(verb, "if"))
            scanner->conditions++;
        else if (bytes_start_with(verb, "endif") && scanner->conditions)
            scanner->conditions--;
        else if (!bytes_start_with(verb, "el") && !bytes_start_with(verb, "define") &&
                 !bytes_start_with(verb, "error") && !bytes_start_with(verb, "warning"))
            return error_new("line %u has a #%.*s inside the struct",
                             token_at(scanner->tokens, at).line, (int)verb.size, verb.data);
    }
    return NULL;
}

/* Whether the declarator has only a type and a name, so that it must be a field. */
static bool is_surely_field(const struct tokens *tokens, struct token_range range, bool continues)
{
    size_t words = 0;

    for (size_t at = range.first; at < range.end; at = token_skip(tokens, at)) {
        if (token_is(tokens, at, "( {"))
            return false;
        words += token_at(tokens, at).kind == TOKEN_WORD &&
                 !token_is(tokens, at, "struct union class enum");
    }
    return words >= (continues ? 1 : 2) && !token_is(tokens, range.first, "enum");
}

static bool has_width(const struct tokens *tokens, struct token_range range)
{
    for (size_t at = range.first; at < range.end; at = token_skip(tokens, at))
        if (token_is(tokens, at, ":"))
            return !token_is(tokens, range.first, "struct class enum");
    return false;
}

static struct error *match_declarator(struct scanner *scanner, const struct declaration_form *form,
                                      struct item *item)
{
    const struct tokens *tokens = scanner->tokens;
    const struct member *member = expected(scanner);
    struct token_range range = item->tokens;

    if (member && !member->is_anonymous)
        item->name = declarator_find_name(tokens, range, member->name, member->declared.line);
    if (item->name != SIZE_MAX || (member && member->is_anonymous && form->has_body &&
                                   (!line_of(member) || expects_within(scanner, range)))) {
        take_member(scanner, item);
    } else if (form->has_body) {
        return NULL;
    } else if (has_width(tokens, range)) {
        item->kind = scanner->conditions ? ITEM_OTHER : ITEM_PADDING;
    } else if (!is_surely_field(tokens, range, item->continues)) {
        /* A function can share its line with a field that comes later. */
        if (token_at(tokens, range.end).line > token_at(tokens, range.end - 1).line)
            take_macro_members(scanner, item);
    } else if (!scanner->conditions) {
        return mismatch(error_new("line %u declares a field that the binary lacks there",
                                  token_at(tokens, range.end - 1).line));
    }
    return NULL;
}

static struct error *read_declaration(struct scanner *scanner, size_t *at)
{
    const struct tokens *tokens = scanner->tokens;
    struct token_range whole = {*at, scanner->definition->close};
    SCOPED(declaration_form_free) struct declaration_form form = declaration_form_of(tokens, whole);
    uint32_t conditions = scanner->conditions;

    *at = whole.end = form.end;
    TRY(follow_directives(scanner, whole));
    if (form.is_code || form.is_alias || !form.separators.count) {
        struct item *item = add_item(scanner, ITEM_OTHER, whole);

        find_defined_names(tokens, whole, form.is_alias, &item->defines);
        return NULL;
    }

    struct token_range specifiers = {whole.first, whole.first};
    size_t first = whole.first;
    vector_for_each (separator, &form.separators) {
        struct item *item =
            add_item(scanner, ITEM_OTHER, (struct token_range){first, *separator + 1});

        item->continues = first > whole.first;
        TRY(match_declarator(scanner, &form, item));
        if (!item->continues && item->name != SIZE_MAX)
            specifiers.end = declarator_specifiers_end(tokens, first, item->name);
        item->specifiers = specifiers;
        item->is_welded = item->continues && (form.has_body || specifiers.end == whole.first ||
                                              token_is(tokens, specifiers.end - 1, "::"));
        if (form.has_directive || conditions != scanner->conditions)
            item->obstacle = UNDER_IF;
        find_defined_names(tokens, item->tokens, false, &item->defines);
        first = *separator + 1;
    }
    return NULL;
}

/* A macro that stands alone on its line without a ';', as PyObject_HEAD and Q_OBJECT do. */
static bool read_bare_macro(struct scanner *scanner, size_t *at)
{
    const struct tokens *tokens = scanner->tokens;
    struct bytes word = token_text(tokens, *at);
    struct token_range range = {*at, token_is(tokens, *at + 1, "(") ? token_skip(tokens, *at + 1)
                                                                    : *at + 1};
    const struct member *member = expected(scanner);

    if (token_at(tokens, *at).kind != TOKEN_WORD || range.end > scanner->definition->close ||
        token_at(tokens, range.end).line == token_at(tokens, range.end - 1).line ||
        token_is(tokens, range.end, "; , ( [ : { =") || token_is(tokens, *at, "struct union"))
        return false;

    bool declares = expects_within(scanner, range) &&
                    declarator_find_name(tokens, range, member->name, 0) == SIZE_MAX;
    if (!declares && !(isupper(word.data[0]) && token_is(tokens, range.end, ACCESS_KEYWORDS)))
        return false;
    take_macro_members(scanner, add_item(scanner, ITEM_OTHER, range));
    *at = range.end;
    return true;
}

static bool read_label(struct scanner *scanner, size_t *at)
{
    const struct tokens *tokens = scanner->tokens;
    size_t colon = *at + (token_is(tokens, *at + 1, ":") ? 1 : 2); /* Qt has "public slots:" */

    if (!scanner->definition->structure->is_cpp || !token_is(tokens, *at, ACCESS_KEYWORDS) ||
        !token_is(tokens, colon, ":"))
        return false;
    scanner->access = token_is(tokens, *at, "public")    ? "public"
                      : token_is(tokens, *at, "private") ? "private"
                                                         : "protected";
    add_item(scanner, ITEM_LABEL, (struct token_range){*at, colon + 1});
    *at = colon + 1;
    return true;
}

static struct error *read_body(struct scanner *scanner)
{
    struct definition *definition = scanner->definition;

    for (size_t at = definition->open + 1; at < definition->close;) {
        if (token_at(scanner->tokens, at).kind == TOKEN_DIRECTIVE) {
            struct token_range range = {at, at + 1};

            TRY(follow_directives(scanner, range));
            find_defined_names(scanner->tokens, range, false,
                               &add_item(scanner, ITEM_OTHER, range)->defines);
            at++;
        } else if (!read_label(scanner, &at) && !read_bare_macro(scanner, &at)) {
            TRY(read_declaration(scanner, &at));
        }
    }

    const struct member *missing = expected(scanner);
    if (missing)
        return mismatch(error_new("line %u does not declare %s", line_of(missing),
                                  *missing->name ? missing->name : "an anonymous member"));
    return NULL;
}

/* In Doxygen, a "<" after the opening of a comment says that it describes what came before. */
static bool looks_back(struct bytes text, size_t comment)
{
    return comment + 3 < text.size && text.data[comment + 3] == '<';
}

/* Passes what follows a token on its line, and comments that go on below in the same column. */
static size_t trailing_end(struct bytes text, size_t at)
{
    size_t column = SIZE_MAX;

    for (;;) {
        size_t next = skip_blanks(text, at);

        if (comment_end(text, next) > next) {
            column = MIN(column, next - line_start(text, next));
            at = comment_end(text, next);
            continue;
        }
        if (next >= text.size || text.data[next] != '\n')
            return at;
        at = next + 1;
        next = skip_blanks(text, at);

        size_t end = comment_end(text, next), after = skip_blanks(text, end);
        bool is_alone = end > next && after < text.size && text.data[after] == '\n';
        if (!is_alone || (next - at != column && !looks_back(text, next)))
            return at;
    }
}

/* The start of the line after the last blank one in [at, end), which has no tokens. */
static size_t leading_start(struct bytes text, size_t at, size_t end)
{
    size_t start = at;

    while (at < end) {
        size_t next = skip_blanks(text, at);

        if (text.data[at - 1] == '\n' && next < end && text.data[next] == '\n')
            start = next + 1;
        at = MAX(comment_end(text, next), next + 1);
    }
    return start;
}

/* Gives each item its text, and what is left to gaps. */
static void share_out_text(struct definition *definition, const char *first_access)
{
    const struct tokens *tokens = definition->tokens;
    AUTO_VECTOR(struct item) found = {definition->items.items, definition->items.count};
    size_t at = token_at(tokens, definition->open).end;
    size_t start = trailing_end(tokens->text, at);
    struct item gap = {.access = first_access};

    memset(&definition->items, 0, sizeof(definition->items));
    vector_for_each (item, &found) {
        item->start =
            leading_start(tokens->text, start, token_at(tokens, item->tokens.first).start);
        item->end = trailing_end(tokens->text, token_at(tokens, item->tokens.end - 1).end);
        gap.start = at;
        gap.end = item->start;
        if (gap.end > gap.start || !definition->items.count)
            vector_push(&definition->items, gap);
        vector_push(&definition->items, *item);
        gap.conditions = item->conditions;
        gap.access = item->access;
        start = at = item->end;
    }
    gap.start = at;
    gap.end = token_at(tokens, definition->close).start;
    vector_push(&definition->items, gap);
}

/* The '{' of the definition that the keyword at `at` begins, or 0. */
static size_t find_brace(const struct tokens *tokens, size_t at)
{
    for (at++; token_at(tokens, at).kind != TOKEN_END; at = token_skip(tokens, at)) {
        if (token_is(tokens, at, "{"))
            return at;
        if (token_is(tokens, at, "; = ) } * struct class"))
            break;
    }
    return 0;
}

struct error *definition_find(const struct tokens *tokens, const struct structure *structure,
                              struct definition *out)
{
    AUTO(error) struct error *problem = NULL;
    uint32_t line = structure->declared.line;

    for (size_t at = 0; at < tokens->list.count && token_at(tokens, at).line <= line; at++) {
        if (token_at(tokens, at).line + MAX_HEAD_LINES < line ||
            !token_is(tokens, at, "struct class"))
            continue;

        size_t open = find_brace(tokens, at), end = token_skip(tokens, open);
        if (!open || token_at(tokens, open).line < line || !token_is(tokens, end - 1, "}"))
            continue;

        const char *access = token_is(tokens, at, "class") ? "private" : "public";
        definition_free(out);
        *out = (struct definition){tokens, structure, open, end - 1};
        error_free(problem);
        problem = read_body(&(struct scanner){out, tokens, .access = access});
        if (!problem) {
            share_out_text(out, access);
            return NULL;
        }
    }
    return problem ? TAKE(problem)
                   : error_with_hint(error_new("line %u does not open its definition: a macro "
                                               "does, or the source no longer matches the binary",
                                               line),
                                     "reorder it by hand, or rebuild and record again");
}

void definition_free(struct definition *definition)
{
    vector_for_each (item, &definition->items)
        vector_free(&item->defines);
    vector_free(&definition->items);
}
