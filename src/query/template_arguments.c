#include "query/template_arguments.h"

#include "base/affix.h"

/* How long the text at `at` is that has '<' or '>' in it without being a bracket; often 0. */
static size_t false_bracket_length(const char *at)
{
    static const char *const operators[] = {
        "operator<=>", "operator<<=", "operator>>=", "operator->*", "operator<<", "operator>>",
        "operator<=",  "operator>=",  "operator->",  "operator<",   "operator>",  "->",
    };

    for (size_t i = 0; (*at == 'o' || *at == '-') && i < ARRAY_SIZE(operators); i++)
        if (starts_with(at, operators[i]))
            return strlen(operators[i]);
    return 0;
}

const char *collapse_arguments(struct buffer *out, const char *name, size_t kept,
                               const char *ellipsis)
{
    size_t depth = 0;
    /* In Rust's "<Type as Trait>::method" the first bracket holds the name itself. */
    bool in_qualifier = *name == '<';

    out->size = 0;
    for (const char *at = name; *at;) {
        size_t length = false_bracket_length(at);
        bool opens = !length && *at == '<', closes = !length && *at == '>' && depth;

        length = length ?: 1;
        depth -= closes;
        if (depth <= kept + in_qualifier)
            buffer_append(out, at, length);
        if (opens && depth++ == kept + in_qualifier)
            buffer_append_text(out, ellipsis);
        in_qualifier &= depth > 0;
        at += length;
    }
    if (depth) {
        out->size = 0;
        buffer_append_text(out, name);
    }
    return buffer_text(out);
}
