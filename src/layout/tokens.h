/* C and C++ source as tokens, before preprocessing. Any bytes at all can be split. */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

#define MAX_SOURCE_SIZE (32 * MIB)

enum token_kind {
    TOKEN_END, /* after the last; it is empty */
    TOKEN_WORD,
    TOKEN_LITERAL,
    TOKEN_MARK,      /* one character of punctuation, or "::" */
    TOKEN_DIRECTIVE, /* from '#' to the end of its last line, without the line break */
};

struct token {
    enum token_kind kind;
    uint32_t start, end; /* offsets in the text */
    uint32_t line;       /* of its start, from 1 */
};

/* Comments are not tokens. The list ends with a TOKEN_END. */
struct tokens {
    struct bytes text;
    VECTOR(struct token) list;
};

/* `text` is at most MAX_SOURCE_SIZE, and must outlive the result. */
struct tokens tokens_of(struct bytes text);
void tokens_free(struct tokens *tokens);

/* Any index past the end gives the TOKEN_END. */
static inline struct token token_at(const struct tokens *tokens, size_t index)
{
    return tokens->list.items[MIN(index, tokens->list.count - 1)];
}

/* Whether the token is one of `choices`, which have a space between them. */
bool token_is(const struct tokens *tokens, size_t index, const char *choices);
bool token_equals(const struct tokens *tokens, size_t index, struct bytes text);
struct bytes token_text(const struct tokens *tokens, size_t index);

/* The index after the token, or if it opens a bracket of any kind, after the one that closes it. */
size_t token_skip(const struct tokens *tokens, size_t index);

/* Word `n` of a directive, from 0: "define" and then the macro's name. */
struct bytes directive_word(const struct tokens *tokens, size_t index, unsigned n);

/* The end of the comment that starts at `at`, without a line break; `at` if none does. */
size_t comment_end(struct bytes text, size_t at);

/* Where the line that holds `at` starts. */
size_t line_start(struct bytes text, size_t at);
/* The first byte from `at` that is not a space, a tab or a carriage return. */
size_t skip_blanks(struct bytes text, size_t at);
