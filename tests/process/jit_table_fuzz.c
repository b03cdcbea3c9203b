#include "jitdump.h"
#include "process/jit_table.h"
#include "support/fuzz.h"

/* The input is read as a perf map, as a jitdump, and as the records of one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* With little room left, so that no run is spent on filling a table. */
    size_t shared_bytes = MAX_SHARED_JIT_BYTES - 64 * KIB;
    SCOPED(jit_table_free) struct jit_table table = {.shared_bytes = &shared_bytes};
    SCOPED(buffer_free) struct buffer dump = {0};
    struct bytes input = {data, size};

    if (jit_table_add_perf_map(&table, input, 0) > size)
        abort();
    jit_table_add_jitdump(&table, input, true);

    jitdump_header(&dump, 0);
    jitdump_load(&dump, 1, 0, 64, "first");
    buffer_append(&dump, data, size);
    jit_table_add_jitdump(&table, buffer_bytes(&dump), true);
    vector_for_each (entry, &table.entries) {
        const char *name = jit_table_find(&table, entry->start, entry->since_ns);

        if (!name || !*name)
            abort();
    }
    return 0;
}
