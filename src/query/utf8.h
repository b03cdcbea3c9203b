/* Reading names that ought to be UTF-8, and may be any bytes. */
#pragma once

#include "base/compiler.h"

/* What utf8_next() gives for a byte that starts no valid sequence. */
#define UTF8_INVALID UINT32_MAX

/* The character at `*text`, which is NUL-terminated and not at its end. Moves past it, or past one
 * byte if that is invalid. Overlong forms and surrogates are invalid. */
static inline uint32_t utf8_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;

    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return UTF8_INVALID;

    unsigned length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t character = bytes[0] & (0x7f >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    if (character < smallest[length] || character > 0x10ffff ||
        (character >= 0xd800 && character <= 0xdfff))
        return UTF8_INVALID;
    *text += length - 1;
    return character;
}

/* The C0 and C1 controls, and the characters that break a line or reverse its direction. */
static inline bool is_control_character(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* U+FFFD, which stands in for invalid bytes in output that programs read. */
#define UTF8_REPLACEMENT "\xef\xbf\xbd"
