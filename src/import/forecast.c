#include "import/forecast.h"

/* How often the whole size is estimated, from the ratio since the last time. */
#define ESTIMATE_BYTES (4 * MIB)

struct forecast forecast_start(struct input *packed)
{
    struct input *again = input_again(packed);

    if (again) {
        input_skip(again, packed->offset);
        return (struct forecast){again, packed->offset + input_left(packed), 0, packed->offset};
    }

    again = input_copy_ahead(packed, FORECAST_HELD_BYTES);
    return (struct forecast){again, packed->offset + input_peek(again, 0).size, 0, packed->offset};
}

struct input *forecast_take_if_large(struct forecast *forecast, uint64_t offset, uint64_t size,
                                     uint64_t limit)
{
    uint64_t made = size - forecast->size, used = offset - forecast->offset;

    if (offset >= forecast->end)
        forecast_free(forecast);
    if (!forecast->ahead || made < ESTIMATE_BYTES || !used)
        return NULL;
    forecast->size = size;
    forecast->offset = offset;

    double to_come = (double)(forecast->end - offset) * (double)made / (double)used;
    /* With a margin, since a measurement costs little beside parsing. */
    return to_come > (double)limit / 2 ? TAKE(forecast->ahead) : NULL;
}

void forecast_free(struct forecast *forecast)
{
    input_close(TAKE(forecast->ahead));
}
