/* One of the programs built in fixtures/, opened for attribution. */
#pragma once

#include "binary/fixture.h"
#include "layout/attribution.h"

struct specimen {
    struct debug_search search;
    struct binary *binary, *debug_file;
    struct attributor *attributor;
};

struct specimen *specimen_open(const char *fixture);
void specimen_free(struct specimen *specimen);
DEFINE_AUTO(specimen, specimen_free);
