/* Whole files, through SQLite. Checksums keep this from what chunks_fuzz.c reaches. */
#include "store/file_source.h"
#include "support/fuzz.h"
#include "support/sinks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(source) struct source *source = source_of_bytes((struct bytes){data, size});

    if (source)
        error_free(source_scan(source, &SELECT_EVERYTHING, catalog, DISCARDING_SINK));
    return 0;
}
