#include <string.h>

#include "layout/constraint.h"
#include "support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    SCOPED(constraint_free) struct constraint constraint = {0};

    if (succeeded(constraint_parse(text, &constraint)) &&
        (!strstr(text, constraint.structure) ||
         !constraint.first != (constraint.kind == CONSTRAINT_BEFORE)))
        abort();
    names_structure(constraint.structure, text);
    return 0;
}
