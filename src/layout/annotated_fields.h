/* Naming the field that each instruction of an annotated function accesses. */
#pragma once

#include "query/annotation.h"

/* Sets the `field` of each listed instruction that can be attributed. Without debug information,
 * or on another architecture, there are simply none. */
void annotation_add_fields(struct query *query, struct annotation *annotation);
