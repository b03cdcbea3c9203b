#include "terminal/text.h"

#include <wchar.h>

#include "query/utf8.h"

static bool is_unsafe(uint32_t character)
{
    return character == UTF8_INVALID || is_control_character(character);
}

/* Moves past one character, and returns its columns. */
static size_t next_width(const char **text)
{
    uint32_t character = utf8_next(text);
    if (character < 0x80 || is_unsafe(character))
        return 1;

    int width = wcwidth((wchar_t)character);
    return width < 0 ? 1 : width;
}

void text_append_safe(struct buffer *out, const char *text)
{
    while (*text) {
        const char *start = text;

        if (is_unsafe(utf8_next(&text)))
            buffer_append_text(out, "?");
        else
            buffer_append(out, start, text - start);
    }
}

char *text_safe(const char *text)
{
    struct buffer safe = {0};

    text_append_safe(&safe, text);
    return buffer_text(&safe);
}

size_t text_width(const char *text)
{
    size_t width = 0;

    while (*text)
        width += next_width(&text);
    return width;
}

size_t text_head(const char *text, size_t columns)
{
    const char *end = text;

    for (size_t width = 0; *end;) {
        const char *next = end;

        width += next_width(&next);
        if (width > columns)
            break;
        end = next;
    }
    return end - text;
}

const char *text_tail(const char *text, size_t columns)
{
    for (size_t width = text_width(text); width > columns;)
        width -= next_width(&text);
    return text;
}
