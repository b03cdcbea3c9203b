#include "base/memory.h"
#include "binary/demangle.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const prefixes[] = {"", "_Z", "_R"};
    SCOPED(buffer_free) struct buffer scratch = {0};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        AUTO_FREE char *name = xasprintf("%s%.*s", prefixes[i], (int)size, (const char *)data);

        if (strlen(function_name(name, &scratch)) > 32 * KIB)
            abort();
    }
    return 0;
}
