/* The entry point of a libFuzzer target, and an assertion that needs no cmocka. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void insist(bool promise)
{
    if (!promise)
        abort();
}
