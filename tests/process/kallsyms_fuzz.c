#include "process/kallsyms.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(kallsyms_free) struct kallsyms table = {0};

    if (kallsyms_add_lines(&table, (struct bytes){data, size}) > size)
        abort();
    kallsyms_sort(&table);
    vector_for_each (entry, &table.entries) {
        struct kernel_symbol symbol;

        if (kallsyms_find(&table, entry->address, &symbol) &&
            strlen(symbol.name) + strlen(symbol.module) > size)
            abort();
    }
    return 0;
}
