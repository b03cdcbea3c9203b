/* What `perch layout --json` prints. */
#pragma once

#include "export/json.h"
#include "layout/layout.h"

/* With the `count` heaviest structures and unattributed addresses, or all for 0. The addresses are
 * left out unless they are asked for. */
json_t *layout_document(const struct layout *layout, size_t count, bool with_unattributed);
