/* Foreseeing that compressed input will pass its limit. Parsing as far as that takes minutes, and
 * measuring takes a second, so input whose ratio looks bad is measured first. */
#pragma once

#include "import/input.h"

/* How much can be measured of anything but a plain file, which has to be held for that. */
#define FORECAST_HELD_BYTES (16 * MIB)

/* A zeroed one foresees nothing. */
struct forecast {
    struct input *ahead;   /* the same bytes from where it began, or NULL */
    uint64_t end;          /* of those, as an offset in the first stream */
    uint64_t size, offset; /* at the latest estimate: unpacked, and in the first stream */
};

/* Begins where `packed` stands, and may peek into it. */
struct forecast forecast_start(struct input *packed);

/* Call it as unpacking goes on: `size` bytes have come of the first stream, up to `offset`. At most
 * once, it gives a second stream from where the forecast began, to be measured and closed. */
struct input *forecast_take_if_large(struct forecast *forecast, uint64_t offset, uint64_t size,
                                     uint64_t limit);

void forecast_free(struct forecast *forecast);
