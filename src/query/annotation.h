/* Where in one function the weight is, by source line and by instruction. */
#pragma once

#include "query/listing.h"
#include "query/source_text.h"
#include "query/weights.h"

struct annotated_line {
    uint32_t number;
    struct site_weight weight;
};

struct annotated_file {
    string_id path;
    struct site_weight weight;
    VECTOR(struct annotated_line) lines; /* those that the function has code on, in order */
    struct source_text text;
    struct error *problem; /* why there is no text, or NULL */
    bool stale;            /* changed after the binary was built, so its lines may have moved */
};

/* Files and listings are heaviest first. */
struct annotation {
    const struct catalog *catalog;
    const char *function;
    struct site_weight weight;
    VECTOR(struct annotated_file) files;
    VECTOR(struct listing) listings;
};

/* `weights` were collected from `query`, with NEED_NAMES. Fills a zeroed `out`. What cannot be
 * read is a `problem` of its file or listing; only the query's monitor makes this fail. */
MUST_CHECK struct error *annotation_build(struct query *query, const struct stack_weights *weights,
                                          string_id function, struct annotation *out);
void annotation_free(struct annotation *annotation);
