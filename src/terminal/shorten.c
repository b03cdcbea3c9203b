#include "terminal/shorten.h"

#include "base/memory.h"
#include "terminal/text.h"

/* Brackets nested deeper than this are collapsed on the first try. */
#define MAX_KEPT_NESTING 8

/* How long the text at `at` is that has '<' or '>' in it without being a bracket; often 0. */
static size_t false_bracket_length(const char *at)
{
    static const char *const operators[] = {
        "operator<=>", "operator<<=", "operator>>=", "operator->*", "operator<<", "operator>>",
        "operator<=",  "operator>=",  "operator->",  "operator<",   "operator>",  "->",
    };

    for (size_t i = 0; (*at == 'o' || *at == '-') && i < ARRAY_SIZE(operators); i++)
        if (strncmp(at, operators[i], strlen(operators[i])) == 0)
            return strlen(operators[i]);
    return 0;
}

/* Replaces what lies within more than `kept` angle brackets. In Rust's "<Type as Trait>::method"
 * the first bracket holds no arguments but the name itself, so it does not count. */
static void collapse_arguments(struct buffer *out, const char *name, size_t kept,
                               const char *ellipsis)
{
    size_t depth = 0;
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
}

/* Starts at a `separator` if that costs little, so that no word is cut. */
static void keep_end(struct buffer *out, const char *text, size_t columns, const char *separator,
                     const char *ellipsis)
{
    const char *tail = text_tail(text, columns - text_width(ellipsis));
    const char *boundary = strstr(tail, separator);

    buffer_append_text(out, ellipsis);
    text_append_safe(out, boundary && boundary - tail <= (long)columns / 2 ? boundary : tail);
}

static void keep_start(struct buffer *out, const char *text, size_t columns, const char *ellipsis)
{
    AUTO_FREE char *head = xstrndup(text, text_head(text, columns - text_width(ellipsis)));

    text_append_safe(out, head);
    buffer_append_text(out, ellipsis);
}

static void keep_function(struct buffer *out, const char *name, size_t columns,
                          const char *ellipsis)
{
    SCOPED(buffer_free) struct buffer collapsed = {0};

    for (size_t kept = MAX_KEPT_NESTING + 1; kept-- > 0;) {
        collapse_arguments(&collapsed, name, kept, ellipsis);
        if (text_width(buffer_text(&collapsed)) <= columns) {
            text_append_safe(out, buffer_text(&collapsed));
            return;
        }
    }
    keep_end(out, buffer_text(&collapsed), columns, "::", ellipsis);
}

void shorten(struct buffer *out, const char *text, size_t columns, enum shortening how,
             const char *ellipsis)
{
    if (text_width(text) <= columns)
        text_append_safe(out, text);
    else if (columns <= text_width(ellipsis))
        keep_start(out, text, columns, "");
    else if (how == KEEP_START)
        keep_start(out, text, columns, ellipsis);
    else if (how == KEEP_END)
        keep_end(out, text, columns, "/", ellipsis);
    else
        keep_function(out, text, columns, ellipsis);
}
