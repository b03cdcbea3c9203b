#include "daemon/cpu_model.h"

#include <stdlib.h>
#include <string.h>

#include "base/affix.h"
#include "base/compiler.h"

#define ARM_LIMITED 0x41

struct model_range {
    long family, first, last;
    const char *config;
};

/* Parts that mix two kinds of core are left out: an event's code is that of only one kind. */
static const struct model_range intel_models[] = {
    {6, 0x4e, 0x4e, "intel-skylake.conf"},
    {6, 0x55, 0x55, "intel-skylake.conf"}, /* and Cascade Lake, Cooper Lake */
    {6, 0x5e, 0x5e, "intel-skylake.conf"},
    {6, 0x8e, 0x8e, "intel-skylake.conf"}, /* Kaby Lake, Coffee Lake */
    {6, 0x9e, 0x9e, "intel-skylake.conf"},
    {6, 0xa5, 0xa6, "intel-skylake.conf"}, /* Comet Lake */
    {6, 0x6a, 0x6c, "intel-icelake.conf"},
    {6, 0x7d, 0x7e, "intel-icelake.conf"},
    {6, 0x8c, 0x8d, "intel-icelake.conf"},       /* Tiger Lake */
    {6, 0xa7, 0xa7, "intel-icelake.conf"},       /* Rocket Lake */
    {6, 0x8f, 0x8f, "intel-icelake.conf"},       /* Sapphire Rapids */
    {6, 0xcf, 0xcf, "intel-emeraldrapids.conf"}, /* Emerald Rapids */
    {6, 0xad, 0xae, "intel-emeraldrapids.conf"}, /* Granite Rapids */
    {0},
};

/* The first match counts. */
static const struct model_range amd_models[] = {
    {0x17, 0x30, 0xff, "amd-zen2.conf"},
    {0x19, 0x00, 0x0f, "amd-zen3.conf"},
    {0x19, 0x20, 0x5f, "amd-zen3.conf"},
    {0x19, 0x10, 0xff, "amd-zen4.conf"},
    {0x1a, 0x00, 0xff, "amd-zen4.conf"}, /* Zen 5 */
    {0},
};

static const struct model_range arm_parts[] = {
    {ARM_LIMITED, 0xd0c, 0xd0c, "arm-neoverse.conf"}, /* N1 */
    {ARM_LIMITED, 0xd40, 0xd40, "arm-neoverse.conf"}, /* V1 */
    {ARM_LIMITED, 0xd49, 0xd49, "arm-neoverse.conf"}, /* N2 */
    {ARM_LIMITED, 0xd4f, 0xd4f, "arm-neoverse.conf"}, /* V2 */
    {ARM_LIMITED, 0xd83, 0xd84, "arm-neoverse.conf"}, /* V3 */
    {ARM_LIMITED, 0xd8e, 0xd8e, "arm-neoverse.conf"}, /* N3 */
    {0},
};

/* What follows the colon on the first line "KEY : VALUE", up to the end of the text; or "". */
static const char *field(const char *cpuinfo, const char *key)
{
    for (const char *line = cpuinfo; *line; line += strspn(line, "\n")) {
        if (starts_with(line, key)) {
            const char *rest = line + strlen(key);

            rest += strspn(rest, " \t");
            if (*rest == ':')
                return rest + 1 + strspn(rest + 1, " \t");
        }
        line += strcspn(line, "\n");
    }
    return "";
}

static const char *look_up(const struct model_range *ranges, const char *family_text,
                           const char *model_text)
{
    long family = strtol(family_text, NULL, 0), model = strtol(model_text, NULL, 0);

    for (const struct model_range *range = ranges; range->config; range++)
        if (family == range->family && model >= range->first && model <= range->last)
            return range->config;
    return GENERIC_CONFIG;
}

static bool made_by(const char *cpuinfo, const char *vendor)
{
    return starts_with(field(cpuinfo, "vendor_id"), vendor);
}

const char *cpu_model_config(const char *cpuinfo)
{
    if (made_by(cpuinfo, "GenuineIntel"))
        return look_up(intel_models, field(cpuinfo, "cpu family"), field(cpuinfo, "model"));
    if (made_by(cpuinfo, "AuthenticAMD"))
        return look_up(amd_models, field(cpuinfo, "cpu family"), field(cpuinfo, "model"));
    return look_up(arm_parts, field(cpuinfo, "CPU implementer"), field(cpuinfo, "CPU part"));
}
