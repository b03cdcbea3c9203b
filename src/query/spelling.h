/* Guessing what a mistyped word was meant to be. */
#pragma once

#include "base/compiler.h"

/* How many letters must be added, dropped, changed or swapped to turn `typed` into `known`,
 * ignoring case. SIZE_MAX if that is too many to be a slip. */
size_t spelling_distance(const char *typed, const char *known);

/* The best of the words offered so far. Start with only `typed` set. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *known);
