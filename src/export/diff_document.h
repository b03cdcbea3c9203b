/* What `perch diff` prints with --json. Its keys are a contract: add, but never change. */
#pragma once

#include "export/json.h"
#include "query/diff.h"

/* Returns a new reference. `verdict` is NULL if no limit was set. */
json_t *diff_document(const struct diff *diff, const struct diff_verdict *verdict, size_t max_rows);
