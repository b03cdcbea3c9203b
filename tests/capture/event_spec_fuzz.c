#include <string.h>

#include "capture/event_spec.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(event_spec_free) struct event_spec spec = {0};
    AUTO_FREE char *text = xstrndup((const char *)data, size);

    if (succeeded(event_spec_parse(text, &spec)) &&
        (!*spec.name || !strstr(text, spec.name) || !spec.sample_ratio))
        abort();
    return 0;
}
