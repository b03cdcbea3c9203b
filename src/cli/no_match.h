/* Saying why a query found nothing. */
#pragma once

#include "query/query.h"

/* After a scan that no sample passed: the filter to blame, with a hint of what it would find.
 * `source` describes the whole source. */
struct error *explain_no_match(const struct query *query, const struct profile_info *source);
