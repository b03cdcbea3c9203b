#include "layout/lettered.h"
#include "layout/unified.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const cases[][2] = {
        {"111", "cab"}, {"234", "bca"}, {"223", "cba"}, {"246", "abc"}};
    struct bytes source = {data, MIN(size, MAX_SOURCE_SIZE)};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(buffer_free) struct buffer after = {0};
        SCOPED(buffer_free) struct buffer diff = {0};

        if (!succeeded(rewrite_lettered(source, cases[i][0], cases[i][1], &after)))
            continue;
        unified_diff("s.h", source, buffer_bytes(&after), &diff);
        if (!diff.size != (strcmp(cases[i][1], "abc") == 0))
            abort();
    }
    return 0;
}
