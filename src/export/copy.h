/* A query's samples as a profile of their own, with their lines and inlined frames. */
#pragma once

#include "query/query.h"

/* Gives `sink` the samples and losses, and flushes it. `catalog` is the one that the sink was made
 * for; it gets what those samples point to, and nothing else. */
MUST_CHECK struct error *export_copy(struct query *query, struct catalog *catalog,
                                     struct sink *sink);
