/* Growable arrays. A zeroed one is empty; growth moves the items. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                   \
    struct {                                           \
        type *items; /* NOLINT(*-macro-parentheses) */ \
        size_t count;                                  \
        size_t capacity;                               \
    }

/* A local vector that is freed with its scope. */
#define AUTO_VECTOR(type) AUTO_FREE VECTOR(type)

/* Private to the macros below. */
ALLOCATOR void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `needed` items in all. */
#define vector_reserve(vector, needed)                                                        \
    ((vector)->items && (needed) <= (vector)->capacity                                        \
         ? (void)0                                                                            \
         : (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, needed, \
                                                sizeof(*(vector)->items))))

/* The item must not be read from the vector itself. */
#define vector_push(vector, ...)                          \
    do {                                                  \
        vector_reserve(vector, (vector)->count + 1);      \
        (vector)->items[(vector)->count] = (__VA_ARGS__); \
        (vector)->count++;                                \
    } while (0)

/* Adds zeroed items until there are at least `wanted`. */
#define vector_extend_to(vector, wanted)                                    \
    do {                                                                    \
        size_t wanted_ = (wanted);                                          \
        if (wanted_ > (vector)->count) {                                    \
            vector_reserve(vector, wanted_);                                \
            memset((vector)->items + (vector)->count, 0,                    \
                   (wanted_ - (vector)->count) * sizeof(*(vector)->items)); \
            (vector)->count = wanted_;                                      \
        }                                                                   \
    } while (0)

#define vector_sort(vector, compare)                                                  \
    ((vector)->count > 1                                                              \
         ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare) \
         : (void)0)

static inline int compare_int64(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static inline int compare_uint64(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

#define vector_free(vector) (free((vector)->items), (void)memset(vector, 0, sizeof(*(vector))))

/* Declares `item` as a pointer to each item in turn. */
#define vector_for_each(item, vector)                                          \
    for (__auto_type item = (vector)->items; /* NOLINT(*-macro-parentheses) */ \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)
