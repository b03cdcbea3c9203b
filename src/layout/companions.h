/* The accesses to one object that run together with a given one. */
#pragma once

#include "layout/verdict.h"

/* As attribution_pattern(), for an operation whose outcome is OUTCOME_FIELD. */
size_t find_companions(const struct inference *inference, uint32_t at,
                       struct access out[MAX_PATTERN_ACCESSES]);
