/* The flags and operands of `perch layout`. */
#pragma once

#include "cli/reading.h"
#include "layout/constraint.h"
#include "layout/evidence.h"

/* Start from a zeroed one. */
struct layout_options {
    VECTOR(const char *) names;
    VECTOR(struct constraint) constraints;
    const char *html;
    uint64_t rows;
    bool has_rows, patch, json, unattributed, kernel, precise;

    const char *csv;                  /* or NULL, to read the sources */
    VECTOR(struct loaded_file) files; /* with a CSV: BINARY, and then modules */
    text_list paths;                  /* what the modules' paths point to */
};

struct flag_group layout_flags(struct layout_options *options);

/* Takes the operands, and checks that the flags go together. An error is wrong usage. */
MUST_CHECK struct error *layout_options_finish(struct layout_options *options,
                                               const struct parsed_flags *parsed,
                                               const struct reading *reading);
void layout_options_free(struct layout_options *options);
