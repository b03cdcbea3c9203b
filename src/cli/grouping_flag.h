/* The value of --by. */
#pragma once

#include "query/table.h"

/* For BY_LABEL, `*label` is set to the key, which is part of `value`. */
MUST_CHECK struct error *grouping_parse(const char *value, enum grouping *by, const char **label);
