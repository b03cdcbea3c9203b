#include "layout/constraint.h"

#include <ctype.h>
#include <string.h>

#include "base/parse.h"

#define SPACES " \t\r\n"

static bool accept_word(const char **at, const char *word)
{
    const char *start = *at + strspn(*at, SPACES);

    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *at = start + strlen(word);
    return true;
}

/* The caller frees it. NULL if there is none. */
static char *take_name(const char **at)
{
    const char *start = *at + strspn(*at, SPACES), *end = start;

    while (isalnum((uint8_t)*end) || *end == '_' || *end == '$' || (uint8_t)*end >= 0x80)
        end++;
    *at = end;
    return end > start ? xstrndup(start, end - start) : NULL;
}

static bool take_number(const char **at, uint32_t *out)
{
    AUTO_FREE char *digits = take_name(at);
    uint64_t number;

    if (!digits || !succeeded(parse_number(digits, 0, INT32_MAX, &number)))
        return false;
    *out = number;
    return true;
}

/* These return what they expected and did not find, or NULL. */
static const char *read_before(const char **at, struct constraint *out)
{
    out->kind = CONSTRAINT_BEFORE;
    if (!take_number(at, &out->number) || !accept_word(at, ")"))
        return "a group's number and ')'";
    if (!accept_word(at, "<") || !accept_word(at, "group") || !accept_word(at, "("))
        return "'<group(' after the first group";
    if (!take_number(at, &out->later) || !accept_word(at, ")"))
        return "the second group's number and ')'";
    return NULL;
}

static const char *read_assignment(const char **at, struct constraint *out)
{
    out->first = take_name(at);
    if (!out->first)
        return "a field's name after '('";
    out->last =
        out->kind == CONSTRAINT_GROUP && accept_word(at, "-") ? take_name(at) : xstrdup(out->first);
    if (!out->last)
        return "a field's name after '-'";
    if (!accept_word(at, ")") || !accept_word(at, "="))
        return "')=' after the field";
    return take_number(at, &out->number) ? NULL : "a number after '='";
}

static const char *read_demand(const char *at, struct constraint *out)
{
    if (accept_word(&at, "fixed"))
        out->kind = CONSTRAINT_FIXED;
    else if (!accept_word(&at, "group"))
        return "'group' or 'fixed' after '::'";
    if (!accept_word(&at, "("))
        return "'(' after 'group' or 'fixed'";

    bool names_group = out->kind == CONSTRAINT_GROUP && isdigit((uint8_t)at[strspn(at, SPACES)]);
    const char *expected = names_group ? read_before(&at, out) : read_assignment(&at, out);
    return expected ?: at[strspn(at, SPACES)] ? "nothing more after the last number" : NULL;
}

struct error *constraint_parse(const char *text, struct constraint *out)
{
    const char *start = text + strspn(text, SPACES), *scope = NULL;

    /* A C++ name has its own "::". */
    for (const char *next = start; (next = strstr(next, "::")); next += 2)
        scope = next;

    size_t length = scope ? scope - start : 0;
    while (length && strchr(SPACES, start[length - 1]))
        length--;
    out->text = xstrdup(text);
    out->structure = xstrndup(start, length);

    const char *expected = length ? read_demand(scope + 2, out) : "a struct's name and '::'";
    if (!expected)
        return NULL;
    return error_with_hint(error_new("'%s': expected %s", text, expected),
                           "write S::group(a)=1, S::group(a-b)=1, S::group(1)<group(2) or "
                           "S::fixed(a)=0");
}

void constraint_free(struct constraint *constraint)
{
    free(constraint->text);
    free(constraint->structure);
    free(constraint->first);
    free(constraint->last);
}

bool names_structure(const char *typed, const char *name)
{
    if (!accept_word(&typed, "struct ") && !accept_word(&typed, "class "))
        accept_word(&typed, "union ");
    if (strcmp(typed, name) == 0)
        return true;

    /* "map<int>::node" is a node, and no map. */
    size_t length = strlen(typed);
    const char *last_scope = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && at[0] == ':' && at[1] == ':') {
            last_scope = at + 2;
            if (strcmp(typed, last_scope) == 0)
                return true;
        }
    }

    const char *arguments = strchr(last_scope, '<');
    if (!arguments || (size_t)(arguments - name) < length)
        return false;

    const char *start = arguments - length;
    return strncmp(start, typed, length) == 0 && (start == name || start[-1] == ':');
}
