/* Sample counts by address: BCPI's address_info.csv, and the same as JSON. */
#pragma once

#include "export/json.h"
#include "query/counts.h"

struct address_format {
    uint64_t base; /* added to every address */
    bool with_callers;
};

/* `info` is that of the query that was counted. Errors are left in `stream`. */
void write_address_info(const struct counts *addresses, const struct profile_info *info,
                        struct address_format format, FILE *stream);

/* Returns a new reference to an array. A row has its address only if `format` is not NULL. */
json_t *counts_document(const struct counts *counts, const struct query *query,
                        const struct address_format *format);
