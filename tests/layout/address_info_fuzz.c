#include "layout/address_info.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(address_info_free) struct address_info info = {0};
    uint64_t totals[MAX_EVENTS] = {0};

    if (!succeeded(address_info_parse((struct bytes){data, size}, &info)))
        return 0;
    vector_for_each (count, &info.counts)
        totals[count->label] += count->samples;
    if (memcmp(totals, info.totals, sizeof(totals)) != 0)
        abort();
    return 0;
}
