/* A structure's source, with its members in another order. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "layout/structure.h"
#include "layout/tokens.h"

/* Bytes [start, end) of a file become `text`. */
struct edit {
    size_t start, end;
    struct buffer text;
};

/* `order` holds the index of each member once. As few declarations move as can, each with its
 * comments and its access; one with several declarators is split where they part. Fails, with the
 * reason, where that would not be safe. `out` starts zeroed; the caller frees its text. */
MUST_CHECK struct error *rewrite_structure(const struct tokens *tokens,
                                           const struct structure *structure, const uint32_t *order,
                                           struct edit *out);
