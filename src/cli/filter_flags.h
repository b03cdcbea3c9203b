/* The flags that choose samples, which every reading command takes. */
#pragma once

#include "cli/flags.h"
#include "query/filter.h"

/* They fill `filter`, which starts as FILTER_NOTHING. */
struct flag_group filter_flags(struct filter *filter);
