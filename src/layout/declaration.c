#include "layout/declaration.h"

#define TAG_KEYWORDS "struct union class enum"

/* The index after an attribute, alignas() or typeof() that starts there; otherwise `index`. */
static size_t skip_attribute(const struct tokens *tokens, size_t index)
{
    struct bytes word = token_text(tokens, index);
    /* __attribute__, and the macros that stand for it, such as __aligned. */
    bool is_reserved = word.size > 2 && memcmp(word.data, "__", 2) == 0;

    if (token_is(tokens, index, "[") && token_is(tokens, index + 1, "["))
        return token_skip(tokens, index);
    if (!token_is(tokens, index + 1, "(") || token_is(tokens, index + 2, "* &"))
        return index;
    return is_reserved || token_is(tokens, index, "alignas _Alignas _Atomic decltype typeof")
               ? token_skip(tokens, index + 1)
               : index;
}

/* The index after a token, an attribute, a bracket or a template's arguments. */
static size_t skip_part(const struct tokens *tokens, size_t index, size_t end)
{
    size_t after = skip_attribute(tokens, index);

    if (after > index)
        return after;
    if (!token_is(tokens, index, "<") || token_at(tokens, index - 1).kind != TOKEN_WORD)
        return token_skip(tokens, index);

    int depth = 0;
    for (size_t at = index; at < end && !token_is(tokens, at, ";"); at = token_skip(tokens, at)) {
        depth += token_is(tokens, at, "<") - token_is(tokens, at, ">");
        if (!depth)
            return at + 1;
    }
    return index + 1;
}

struct declaration_form declaration_form_of(const struct tokens *tokens, struct token_range within)
{
    struct declaration_form form = {within.end};
    bool has_keyword = false, has_parameters = false, has_value = false;

    for (size_t at = within.first, next; at < within.end; at = next) {
        next = MIN(skip_part(tokens, at, within.end), within.end);
        form.is_code |=
            token_is(tokens, at, "operator template friend static_assert _Static_assert");
        form.is_alias |= token_is(tokens, at, "typedef using static");
        form.has_directive |= token_at(tokens, at).kind == TOKEN_DIRECTIVE;
        has_keyword |= token_is(tokens, at, TAG_KEYWORDS);
        has_value |= token_is(tokens, at, "=") && !form.is_code;
        has_parameters |= token_is(tokens, at, "(") && !has_value;
        if (token_is(tokens, at, ", ;"))
            vector_push(&form.separators, at);
        if (token_is(tokens, at, ";")) {
            form.end = next;
            break;
        }
        if (!token_is(tokens, at, "{") || has_value)
            continue;
        /* The braces of a constructor's initialisers are followed by more of them. */
        if (has_parameters && !token_is(tokens, next, "; , {")) {
            form.is_code = true;
            form.end = next;
            break;
        }
        form.has_body |= has_keyword && !has_parameters;
    }
    return form;
}

void declaration_form_free(struct declaration_form *form)
{
    vector_free(&form->separators);
}

static bool is_name(const struct tokens *tokens, size_t index, const char *name, uint32_t line)
{
    return (!line || token_at(tokens, index).line == line) &&
           token_equals(tokens, index, text_bytes(name));
}

size_t declarator_find_name(const struct tokens *tokens, struct token_range declarator,
                            const char *name, uint32_t line)
{
    size_t found = SIZE_MAX;

    /* The last, since a type can have the same name, as in "struct list list". */
    for (size_t at = declarator.first, next; at < declarator.end; at = next) {
        next = skip_part(tokens, at, declarator.end);
        if (token_is(tokens, at, "="))
            break;
        if (is_name(tokens, at, name, line))
            found = at;
        if (!token_is(tokens, at, "(") || found != SIZE_MAX)
            continue;

        /* A pointer to a function or an array, not a parameter or a macro's argument. */
        bool is_pointer = token_is(tokens, at + 1, "* & (") || token_is(tokens, at + 2, "::");
        for (size_t inner = at + 1; is_pointer && inner < next; inner++)
            if (is_name(tokens, inner, name, line))
                return inner;
    }
    return found;
}

size_t declarator_specifiers_end(const struct tokens *tokens, size_t first, size_t name)
{
    size_t at = first;

    while (at < name && !token_is(tokens, at, "* & ("))
        at = skip_part(tokens, at, name);
    return MIN(at, name);
}

static void add_enumerators(const struct tokens *tokens, size_t at, size_t end, name_list *out)
{
    while (at < end && !token_is(tokens, at, "{ ;"))
        at++;
    if (at == end || !token_is(tokens, at, "{"))
        return;
    end = token_skip(tokens, at);
    for (at++; at < end; at = token_skip(tokens, at))
        if (token_is(tokens, at - 1, "{ ,") && token_at(tokens, at).kind == TOKEN_WORD)
            vector_push(out, token_text(tokens, at));
}

void find_defined_names(const struct tokens *tokens, struct token_range range, bool is_alias,
                        name_list *out)
{
    for (size_t at = range.first; at < range.end; at++) {
        enum token_kind kind = token_at(tokens, at).kind;

        if (kind == TOKEN_DIRECTIVE) {
            struct bytes verb = directive_word(tokens, at, 0);

            if (verb.size == 6 && memcmp(verb.data, "define", 6) == 0)
                vector_push(out, directive_word(tokens, at, 1));
        } else if (token_is(tokens, at, "enum")) {
            add_enumerators(tokens, at, range.end, out);
        } else if (kind == TOKEN_WORD && token_is(tokens, at - 1, TAG_KEYWORDS) &&
                   token_is(tokens, at + 1, "{ : ; final")) {
            vector_push(out, token_text(tokens, at));
        }
    }
    for (size_t at = range.first; is_alias && at < range.end;
         at = skip_part(tokens, at, range.end)) {
        if (token_is(tokens, at, "(") && token_is(tokens, at + 1, "*"))
            vector_push(out, token_text(tokens, at + 2));
        if (token_at(tokens, at).kind == TOKEN_WORD && token_is(tokens, at + 1, "; , = [ { ("))
            vector_push(out, token_text(tokens, at));
        if (token_is(tokens, at, "="))
            break;
    }
}

initialiser_list find_initialisers(const struct tokens *tokens, struct token_range body)
{
    initialiser_list list = {0};
    struct token_range parameters = {0};
    bool in_list = false;

    for (size_t at = body.first; at < body.end; at = token_skip(tokens, at)) {
        struct token_range part = {at, token_skip(tokens, at)};

        if (token_is(tokens, at, ":"))
            in_list = token_is(tokens, at - 1, ") noexcept try");
        else if (token_is(tokens, at, ";") ||
                 (token_is(tokens, at, "{") && token_is(tokens, at - 1, ") } .")))
            in_list = false;
        else if (in_list && token_is(tokens, at, "( {"))
            vector_push(&list, (struct initialiser){at - 1, part, parameters});
        else if (token_is(tokens, at, "(") && !token_is(tokens, at - 1, "noexcept throw"))
            parameters = part;
    }
    return list;
}

bool initialiser_uses(const struct tokens *tokens, const struct initialiser *initialiser,
                      struct bytes member)
{
    bool is_hidden = false;

    for (size_t at = initialiser->parameters.first; at < initialiser->parameters.end; at++)
        is_hidden |= token_equals(tokens, at, member);
    for (size_t at = initialiser->value.first; at < initialiser->value.end; at++) {
        if (!token_equals(tokens, at, member))
            continue;

        bool after_arrow = token_is(tokens, at - 1, ">") && token_is(tokens, at - 2, "-");
        if (after_arrow ? token_is(tokens, at - 3, "this")
                        : !is_hidden && !token_is(tokens, at - 1, "."))
            return true;
    }
    return false;
}
