/* A structure's body in its source file, cut into items that are matched with its members. */
#pragma once

#include "base/error.h"
#include "layout/declaration.h"
#include "layout/structure.h"

enum item_kind {
    ITEM_GAP,     /* blank lines, and comments that stand alone */
    ITEM_FIELDS,  /* one declarator, or a macro that declares members */
    ITEM_PADDING, /* a bit-field without a name */
    ITEM_LABEL,   /* "public:" and the like */
    ITEM_OTHER,
};

/* Items cover the text between the braces without a gap. Each has the comments that are right above
 * it or after it, and the rest of its last line if nothing else is there. */
struct item {
    enum item_kind kind;
    uint32_t start, end;       /* offsets in the text */
    struct token_range tokens; /* with its ',' or ';' */
    uint32_t conditions;       /* how many #if are open after it */
    const char *access;        /* "public", "protected" or "private" */

    uint32_t first_member, member_count;
    size_t name;          /* a token, or SIZE_MAX */
    const char *obstacle; /* why it cannot move, to follow its name; or NULL */

    bool continues;                /* it is a declarator after a comma */
    bool is_welded;                /* ...and cannot be parted from the one before */
    struct token_range specifiers; /* of its declaration */
    name_list defines;             /* what later items may need */
};

struct definition {
    const struct tokens *tokens;
    const struct structure *structure;
    size_t open, close; /* the braces, as tokens */
    VECTOR(struct item) items;
};

/* Fails, with the reason, if the source does not declare the structure's members where its debug
 * information says. `out` starts zeroed, and is to be freed even after a failure. */
MUST_CHECK struct error *definition_find(const struct tokens *tokens,
                                         const struct structure *structure, struct definition *out);
void definition_free(struct definition *definition);
