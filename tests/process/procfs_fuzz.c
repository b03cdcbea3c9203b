#include "process/cgroups.h"
#include "support/fuzz.h"

/* The input is a line of a maps file, and a cgroup's path. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    struct mapping mapping;

    if (procfs_parse_mapping(text, &mapping) && (!mapping.size || !strstr(text, mapping.path)))
        abort();
    if (!strstr(text, cgroup_owner_of(text).container))
        abort();
    return 0;
}
