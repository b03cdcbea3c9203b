/* How deep each stack and label list of a catalog is. The writer and the reader hold a catalog to
 * the same limits through this, so that whatever was written can be read. */
#pragma once

#include "base/error.h"
#include "profile/catalog.h"

/* A captured stack has at most MAX_STACK_FRAMES and a truncated root. An exported one also has a
 * frame for each inlined call, so this leaves room for about seven of those at every level. */
#define MAX_STORED_FRAMES 32767
#define MAX_STORED_LABELS 1024
/* Of one segment's dictionary, as catalog_bytes() counts. */
#define MAX_SEGMENT_BYTES (256 * MIB)

struct stack_depth {
    uint16_t frames : 15;
    uint16_t truncated : 1; /* its root frame has FRAME_TRUNCATED */
};

/* By id. A zeroed one is empty, and freeing one leaves it so. */
struct depths {
    VECTOR(struct stack_depth) stacks;
    VECTOR(uint16_t) labels;
};

/* Measures the entries that are new since the last call. Fails if one is past a limit. */
MUST_CHECK struct error *depths_update(struct depths *depths, const struct catalog *catalog);

void depths_free(struct depths *depths);
