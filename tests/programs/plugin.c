/* A library for plugin_host. -Dplugin_work=NAME makes a different one of the same layout. */
#include "spin.h"

static FRAME void plugin_work(long ms)
{
    spin(ms);
}

void plugin_run(long ms)
{
    plugin_work(ms);
}
