#include "daemon/config.h"
#include "daemon/cpu_model.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(config_free) struct config config = {0};
    AUTO_FREE char *text = xstrndup(size ? (const char *)data : "", size);

    if (succeeded(config_parse((struct bytes){data, size}, "fuzz", &config)) && !config.event_count)
        abort();
    for (size_t i = 1; i < config.event_count; i++)
        if (config.lines[i] <= config.lines[i - 1] || !*config.events[i].name)
            abort();
    if (!strstr(cpu_model_config(text), ".conf"))
        abort();
    return 0;
}
