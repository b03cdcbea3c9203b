/* Rewrites a struct that starts on line 1, and whose members are named by one letter each. */
#pragma once

#include "layout/rewrite.h"

#define MAX_LETTERS 26

/* `lines` has a digit for each of the members a, b, c and so on: the line that declares it, in base
 * 36. `order` has their letters. */
static inline struct error *rewrite_lettered(struct bytes source, const char *lines,
                                             const char *order, struct buffer *out)
{
    SCOPED(tokens_free) struct tokens tokens = tokens_of(source);
    struct member members[MAX_LETTERS] = {0};
    struct structure structure = {"s", .is_cpp = true, .declared.line = 1, .members = members,
                                  .member_count = strlen(lines)};
    char names[MAX_LETTERS][2] = {0};
    uint32_t indexes[MAX_LETTERS];
    struct edit edit = {0};

    for (size_t i = 0; lines[i]; i++) {
        names[i][0] = (char)('a' + i);
        members[i].name = names[i];
        members[i].declared.line = strtoul((char[]){lines[i], '\0'}, NULL, 36);
        indexes[i] = order[i] - 'a';
    }
    TRY(rewrite_structure(&tokens, &structure, indexes, &edit));
    buffer_append(out, source.data, edit.start);
    buffer_append(out, edit.text.data, edit.text.size);
    buffer_append(out, source.data + edit.end, source.size - edit.end);
    buffer_free(&edit.text);
    return NULL;
}
