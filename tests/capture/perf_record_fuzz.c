#include "support/fuzz.h"
#include "touch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t sample_types[] = {0, PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP};
    struct bytes bytes = {data, size};

    perf_record_sample_id(bytes);
    for (size_t i = 0; i < ARRAY_SIZE(sample_types); i++) {
        struct perf_record record;

        perf_record_decode(bytes, PERF_RECORD_FIELDS | PERF_STACK_FIELDS | sample_types[i],
                           &record);
        if (touch_record(&record) > size)
            abort();
    }
    return 0;
}
