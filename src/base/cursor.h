/* Checked reading of untrusted bytes, little-endian and unaligned.
 *
 * A read past the end fails the cursor for good and returns zero, so a parser can read a whole
 * record and ask cursor_failed() once. */
#pragma once

#include <string.h>

#include "base/compiler.h"

/* Memory that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Without its NUL. */
static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

/* Of UTF-8's, if `text` starts with one; otherwise 0. */
static inline size_t byte_order_mark_size(struct bytes text)
{
    return text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){.next = bytes.data, .left = bytes.size};
}

static inline bool cursor_failed(const struct cursor *in)
{
    return in->failed;
}

static inline void cursor_fail(struct cursor *in)
{
    in->left = 0;
    in->failed = true;
}

/* The next `size` bytes, or no bytes if there are fewer. */
static inline struct bytes cursor_bytes(struct cursor *in, uint64_t size)
{
    if (unlikely(size > in->left)) {
        cursor_fail(in);
        return (struct bytes){0};
    }

    struct bytes bytes = {in->next, size};
    if (size) {
        in->next += size;
        in->left -= size;
    }
    return bytes;
}

static inline void cursor_skip(struct cursor *in, uint64_t size)
{
    cursor_bytes(in, size);
}

/* A cursor that starts `offset` bytes in; failed if that is past the end. */
static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    struct cursor in = cursor_over(bytes);

    cursor_skip(&in, offset);
    return in;
}

/* Splits off the next `size` bytes. If there are fewer, both cursors fail. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t size)
{
    struct cursor part = cursor_over(cursor_bytes(in, size));

    part.failed = in->failed;
    return part;
}

/* Fills `out`, with zeros on failure. */
static inline void cursor_read(struct cursor *in, void *out, size_t size)
{
    struct bytes bytes = cursor_bytes(in, size);

    if (likely(bytes.size))
        memcpy(out, bytes.data, size);
    else
        memset(out, 0, size);
}

#define DEFINE_CURSOR_READER(name, type)                \
    static inline type cursor_##name(struct cursor *in) \
    {                                                   \
        type value;                                     \
        cursor_read(in, &value, sizeof(value));         \
        return value;                                   \
    }
DEFINE_CURSOR_READER(u8, uint8_t)
DEFINE_CURSOR_READER(u16, uint16_t)
DEFINE_CURSOR_READER(u32, uint32_t)
DEFINE_CURSOR_READER(u64, uint64_t)
#undef DEFINE_CURSOR_READER

/* Unsigned LEB128, the varint of DWARF, Go and protobuf. */
static inline uint64_t cursor_uleb(struct cursor *in)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(in);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (likely(!(byte & 0x80)))
            return in->failed ? 0 : value;
    }
    cursor_fail(in);
    return 0;
}

/* DWARF's signed LEB128. */
static inline int64_t cursor_sleb(struct cursor *in)
{
    size_t before = in->left;
    uint64_t value = cursor_uleb(in);
    size_t bits = (before - in->left) * 7;

    if (value && bits < 64 && (value >> (bits - 1) & 1))
        value |= ~(uint64_t)0 << bits;
    return (int64_t)value;
}

/* A varint whose lowest bit is the sign. */
static inline int64_t cursor_zigzag(struct cursor *in)
{
    uint64_t value = cursor_uleb(in);

    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *cursor_string(struct cursor *in)
{
    const uint8_t *end = in->left ? memchr(in->next, '\0', in->left) : NULL;

    if (!end) {
        cursor_fail(in);
        return "";
    }
    return (const char *)cursor_bytes(in, end - in->next + 1).data;
}
