/* Hashing for tables in memory. The values are not stable between builds: never store them. */
#pragma once

#include "base/compiler.h"

/* Mixes `word` into `state`. Every bit of the result is usable. */
static inline uint64_t hash_word(uint64_t state, uint64_t word)
{
    __uint128_t product = (__uint128_t)(state ^ word ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
