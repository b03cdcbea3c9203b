#include "exercise.h"
#include "support/fuzz.h"
#include "synthetic.h"

/* The input is laid over a valid table, so that even the first ones get past its header. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buffer_free) struct buffer table = synthetic_go_table(16 + 2 * (size % 3));
    size_t shared = MIN(size, table.size);

    for (size_t i = 0; i < shared; i++)
        table.data[table.size - 1 - i] ^= data[i];
    buffer_append(&table, data + shared, size - shared);

    AUTO(binary) struct binary *binary = binary_with_section(".gopclntab", 0, buffer_bytes(&table));
    exercise(binary, SYNTHETIC_GO_TEXT - 16, 128);
    return 0;
}
