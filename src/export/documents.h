/* What the reading commands print with --json. Their keys are a contract: add, but never change.
 * Each function returns a new reference. */
#pragma once

#include "export/json.h"
#include "query/annotation.h"
#include "query/call_tree.h"
#include "query/table.h"

json_t *info_document(const struct profile_info *info);

/* `info` is a query's, for one event. */
json_t *report_document(const struct profile_info *info, const struct table *table,
                        size_t max_rows);

/* An array in the tree's own order, each node with its depth. Nesting would make a deep stack
 * unreadable to most parsers. */
json_t *call_tree_document(const struct call_tree *tree);

json_t *annotation_document(const struct profile_info *info, const struct annotation *annotation);
