/* What `perch extract` and `bcpiquery extract` share. */
#pragma once

#include "cli/reading.h"
#include "export/address_info.h"
#include "query/object_choice.h"

#define DEFAULT_ADDRESS_FILE "address_info.csv"

struct extraction {
    struct object_wish object;
    struct address_format format;
    bool has_base;
    const char *output; /* NULL for the default */
    size_t max_rows;    /* 0 for all */
    bool json;
};

/* --build-id and --base. */
struct flag_group extraction_flags(struct extraction *extraction);

/* Opens `reading`, and writes the file. */
MUST_CHECK struct error *extract(struct reading *reading, struct extraction extraction);
