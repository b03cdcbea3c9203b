/* Seeded random numbers, so that a property test fails the same way every time. */
#pragma once

#include "base/hash.h"

struct random {
    uint64_t state; /* the seed */
};

static inline uint64_t random_next(struct random *random)
{
    random->state += 0xa0761d6478bd642f;
    return hash_word(hash_word(0, random->state), 0);
}

static inline uint64_t random_below(struct random *random, uint64_t bound)
{
    return random_next(random) % bound;
}

/* Overwrites `changes` bytes, favouring the values that break parsers. */
static inline void random_damage(struct random *random, uint8_t *data, size_t size, size_t changes)
{
    static const uint8_t edges[] = {0x00, 0x01, 0x7f, 0x80, 0xff};

    while (size && changes--) {
        uint64_t pick = random_below(random, 2 * ARRAY_SIZE(edges));

        data[random_below(random, size)] =
            pick < ARRAY_SIZE(edges) ? edges[pick] : random_next(random);
    }
}
