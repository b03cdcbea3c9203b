#include "store/column.h"

void column_encode(struct chunk_body *out, const uint64_t *values, size_t count)
{
    if (!count)
        return;

    /* Signed, so that a difference just below zero does not take all eight planes. */
    int64_t least = INT64_MAX, greatest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        least = MIN(least, (int64_t)values[i]);
        greatest = MAX(greatest, (int64_t)values[i]);
    }

    uint64_t range = (uint64_t)greatest - (uint64_t)least;
    unsigned planes = range ? 8 - __builtin_clzll(range) / 8 : 0;
    buffer_append_zigzag(&out->bytes, least);
    buffer_append_uleb(&out->bytes, planes);
    for (unsigned plane = 0; plane < planes; plane++) {
        uint8_t *bytes = buffer_reserve(&out->bytes, count);

        for (size_t i = 0; i < count; i++)
            bytes[i] = (values[i] - (uint64_t)least) >> 8 * plane;
        out->bytes.size += count;
        chunk_body_break(out);
    }
}

void column_decode(struct cursor *in, uint64_t *values, size_t count)
{
    if (!count)
        return;

    uint64_t least = cursor_zigzag(in);
    uint64_t planes = cursor_uleb(in);
    if (planes > 8)
        cursor_fail(in);
    for (size_t i = 0; i < count; i++)
        values[i] = least;
    for (unsigned plane = 0; plane < planes && !cursor_failed(in); plane++) {
        struct bytes bytes = cursor_bytes(in, count);

        for (size_t i = 0; i < bytes.size; i++)
            values[i] += (uint64_t)bytes.data[i] << 8 * plane;
    }
}

void column_encode_ids(struct chunk_body *out, uint64_t *ids, size_t count)
{
    if (!count)
        return;

    uint64_t highest = ids[0];
    buffer_append_uleb(&out->bytes, highest);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = ids[i];

        ids[i] = id > highest ? 2 * (id - highest) + 1 : 2 * id;
        highest = MAX(highest, id);
    }
    column_encode(out, ids, count);
}

void column_decode_ids(struct cursor *in, uint64_t *ids, size_t count, uint32_t limit)
{
    if (!count)
        return;

    uint64_t highest = cursor_uleb(in);
    bool invalid = highest >= limit;
    column_decode(in, ids, count);
    for (size_t i = 0; i < count; i++) {
        ids[i] = ids[i] / 2 + (ids[i] & 1 ? highest : 0);
        highest = MAX(highest, ids[i]);
    }
    /* No sum can wrap without an earlier id having passed the limit. */
    if (invalid || highest >= limit)
        cursor_fail(in);
}
