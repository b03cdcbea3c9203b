/* Names for generated code, which may be replaced at the same address, and the two formats that
 * runtimes announce it in. A zeroed table is empty. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/map.h"

struct jit_entry {
    uint64_t start;
    int64_t since_ns; /* monotonic */
    uint32_t size;
    uint32_t name;
};

/* A list of the entries that touch one page, newest first. Larger code has larger pages. */
struct jit_link {
    uint32_t entry;
    uint32_t next; /* an index plus one, or 0 */
};

/* For all the tables that share one count. */
#define MAX_SHARED_JIT_BYTES (256 * MIB)

struct jit_table {
    VECTOR(struct jit_entry) entries;
    VECTOR(struct jit_link) links;
    struct map pages;
    struct string_table names;
    uint64_t dropped; /* entries that came when the table was full */
    uint64_t move_cost;
    size_t bytes;         /* roughly */
    size_t *shared_bytes; /* if it is set, it includes `bytes` until the table is freed */
};

void jit_table_free(struct jit_table *table);

/* The name of the code that was at `address` at that time: the latest entry up to then, or else the
 * first one after, since a runtime may announce code that is running already. NULL if none. */
const char *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns);

/* Both parsers take the next stretch of a file, and return how many bytes they are done with. The
 * rest is the start of a record, to be offered again with what follows it. */

/* Lines of "START SIZE NAME", in hex. Others are skipped. */
size_t jit_table_add_perf_map(struct jit_table *table, struct bytes text, int64_t since_ns);

/* The result can exceed `data.size`: machine code is skipped without being read. It is SIZE_MAX for
 * a file that makes no sense. `at_start` says that `data` begins with the file's header. */
size_t jit_table_add_jitdump(struct jit_table *table, struct bytes data, bool at_start);
