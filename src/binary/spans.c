#include "binary/spans.h"

#define MAX_NESTING 256

void spans_add(struct spans *spans, uint64_t address, uint64_t size, uint32_t value, uint8_t tag)
{
    uint64_t start = address - spans->base;

    if (size && start <= UINT32_MAX && size <= UINT32_MAX - start && spans->list.count < MAX_SPANS)
        vector_push(&spans->list, (struct span){start, size, value, tag, NO_SPAN});
}

/* A radix sort, a byte at a time. It is stable, and several times faster than qsort() on the
 * hundred thousand symbols of a compiler. */
void spans_sort(struct spans *spans)
{
    size_t count = spans->list.count;

    if (count < 2)
        return;

    struct span *from = spans->list.items;
    struct span *to = xreallocarray(NULL, count, sizeof(*to));
    for (unsigned shift = 0; shift < 32; shift += 8) {
        uint32_t places[256 + 1] = {0};

        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[from[i].start >> shift & 0xff]++] = from[i];

        struct span *sorted = to;
        to = from;
        from = sorted;
    }
    free(to); /* after an even number of passes, the result is back in the list */
}

void spans_link(struct spans *spans)
{
    struct span *items = spans->list.items;

    for (size_t i = 1; i < spans->list.count; i++) {
        uint32_t outer = i - 1;

        while (outer != NO_SPAN && span_end(&items[outer]) <= span_end(&items[i]))
            outer = items[outer].outer;
        items[i].outer = outer;
    }
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
    const struct span *items = spans->list.items;
    uint64_t offset = address - spans->base;
    size_t low = 0;

    for (size_t high = spans->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }

    uint32_t index = low ? low - 1 : NO_SPAN;
    for (int depth = 0; index != NO_SPAN && depth < MAX_NESTING; depth++) {
        if (offset < span_end(&items[index]))
            return &items[index];
        index = items[index].outer;
    }
    return NULL;
}

void spans_free(struct spans *spans)
{
    vector_free(&spans->list);
}
