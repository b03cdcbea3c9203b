/* Structs within structs, anonymous ones, and one named only by a typedef. */
#include "fields.h"

typedef struct {
    long id;
    struct {
        long hits;
        long misses;
    } stats;
    struct {
        int width;
        int height;
    };
} cache_t;

KEPT static long count_miss(cache_t *cache)
{
    cache->stats.misses++; /* = cache_t.stats.misses */
    return cache->height;  /* = cache_t.height */
}

PROGRAM
{
    OBJECTS(cache_t, cache, 1);

    return count_miss(cache);
}
