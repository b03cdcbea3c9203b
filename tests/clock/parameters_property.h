/* What must hold for any text that is given as parameters. */
#pragma once

#include "clock/parameters.h"

/* False if what it accepts does not read back the same. Every conversion is tried on the way. */
static inline bool parameters_hold(struct bytes text, bool *out_accepted)
{
    struct clock_parameters first = {0}, second = {0};

    *out_accepted = succeeded(clock_parameters_parse(text, &first));
    if (!*out_accepted)
        return true;
    for (int from = 0; from <= CLOCK_ID_PERF; from++)
        for (int to = 0; to <= CLOCK_ID_PERF; to++)
            error_free(clock_parameters_convert(&first, from, to, &(uint64_t){INT64_MIN}));

    json_t *document = clock_parameters_document(&first);
    AUTO_FREE char *printed = json_dumps(document, 0);
    json_decref(document);
    return succeeded(clock_parameters_parse(text_bytes(printed), &second)) &&
           first.known == second.known &&
           memcmp(first.values, second.values, sizeof(first.values)) == 0;
}
