#include "cli/grouping_flag.h"

#include "cli/flags.h"

#define LABEL_PREFIX "label:"

struct error *grouping_parse(const char *value, enum grouping *by, const char **label)
{
    static const char *const names[] = {
        [BY_FUNCTION] = "function", [BY_LINE] = "line",     [BY_OBJECT] = "object",
        [BY_PROCESS] = "process",   [BY_THREAD] = "thread", [BY_CGROUP] = "cgroup",
        [BY_HOST] = "host",         [BY_STATE] = "state",   [BY_TIME] = "time",
        [BY_LABEL] = "label:KEY",   [BY_LABEL + 1] = NULL,
    };
    size_t prefix = strlen(LABEL_PREFIX);
    int index = BY_LABEL;

    if (strncmp(value, LABEL_PREFIX, prefix) == 0 && value[prefix])
        *label = value + prefix;
    else
        TRY(flag_choice(value, names, &index));
    *by = index;
    return NULL;
}
