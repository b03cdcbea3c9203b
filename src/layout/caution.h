/* Signs that code elsewhere depends on a structure's layout. */
#pragma once

#include "layout/usage.h"

/* The reason, to follow "it", which the caller frees; or NULL. The survey's other structures show
 * which headers are shared. */
char *caution_for(const struct usage *usage, const struct survey *survey);
