/* An index of address ranges that may nest or overlap, at 16 bytes each.
 *
 * Addresses are offsets from a base that the user picks: no file has 4 GiB of code. */
#pragma once

#include "base/vector.h"

#define NO_SPAN ((1 << 24) - 1)
#define MAX_SPANS (4 * MIB)

struct span {
    uint32_t start;
    uint32_t size;
    uint32_t value;      /* the user's */
    uint32_t tag : 8;    /* the user's */
    uint32_t outer : 24; /* the nearest earlier span that ends later, or NO_SPAN */
};

/* Zeroed but for `base`, it is empty. Add, sort, link, then find. */
struct spans {
    uint64_t base;
    VECTOR(struct span) list;
};

/* Ignores a range that is empty, out of reach of the base, or past MAX_SPANS. */
void spans_add(struct spans *spans, uint64_t address, uint64_t size, uint32_t value, uint8_t tag);

/* Orders by start, keeping equal ones in order of arrival. Spans can be shortened afterwards. */
void spans_sort(struct spans *spans);
void spans_link(struct spans *spans);

/* The last span in the list that covers `address`, which is the innermost; or NULL. */
const struct span *spans_find(const struct spans *spans, uint64_t address);

void spans_free(struct spans *spans);

static inline uint32_t span_end(const struct span *span)
{
    return span->start + span->size;
}
