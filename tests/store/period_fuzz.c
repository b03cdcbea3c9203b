#include "store/period.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = xstrndup(size ? (const char *)data : "", size);
    struct period period;

    if (period_parse(name, &period) && (period.start_ns < 0 || period.end_ns < period.start_ns))
        abort();
    return 0;
}
