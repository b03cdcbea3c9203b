/* BCPI's address_info.csv: rows of a hexadecimal address and its counts of samples.
 *
 *     4a2f10,dc-misses=812,instructions=40,caller 4a1000,
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "profile/sample.h"

#define MAX_ADDRESS_INFO_SIZE (256 * MIB)

struct address_count {
    uint64_t address;
    uint64_t samples;
    uint32_t label; /* an index into `labels` */
};

/* A zeroed one is empty. The counts of one label add up to at most INT64_MAX. */
struct address_info {
    VECTOR(char *) labels; /* in order of appearance; at most MAX_EVENTS */
    VECTOR(struct address_count) counts;
    uint64_t totals[MAX_EVENTS];
};

/* Reads what editors and spreadsheets make of the format too: any line ending, a byte order mark,
 * "0x", quotes, spaces, empty cells, '#' comments, and semicolons or tabs for commas. Callers are
 * checked and dropped. An error names the line. `out` is to be freed even after a failure. */
MUST_CHECK struct error *address_info_parse(struct bytes text, struct address_info *out);
void address_info_free(struct address_info *info);

/* Hexadecimal digits, with or without "0x". */
bool parse_address(const char *text, uint64_t *out);
