#include "terminal/shorten.h"

#include "base/memory.h"
#include "query/template_arguments.h"
#include "terminal/text.h"

/* Brackets nested deeper than this are collapsed on the first try. */
#define MAX_KEPT_NESTING 8

/* Starts at a `separator` if that costs little, so that no word is cut. */
static void keep_end(struct buffer *out, const char *text, size_t columns, const char *separator,
                     const char *ellipsis)
{
    const char *tail = text_tail(text, columns - text_width(ellipsis));
    const char *boundary = strstr(tail, separator);

    buffer_append_text(out, ellipsis);
    text_append_safe(out, boundary && boundary - tail <= (long)columns / 2 ? boundary : tail);
}

static void keep_start(struct buffer *out, const char *text, size_t columns, const char *ellipsis)
{
    AUTO_FREE char *head = xstrndup(text, text_head(text, columns - text_width(ellipsis)));

    text_append_safe(out, head);
    buffer_append_text(out, ellipsis);
}

static void keep_function(struct buffer *out, const char *name, size_t columns,
                          const char *ellipsis)
{
    SCOPED(buffer_free) struct buffer collapsed = {0};

    /* JavaScript's "NAME /FOLDER/FILE:LINE", of which the folder says least. */
    const char *folder = strstr(name, " /") ?: strstr(name, " file://");
    if (folder) {
        buffer_printf(&collapsed, "%.*s %s%s", (int)(folder - name), name, ellipsis,
                      strrchr(name, '/'));
        if (text_width(buffer_text(&collapsed)) <= columns)
            text_append_safe(out, buffer_text(&collapsed));
        else
            keep_start(out, buffer_text(&collapsed), columns, ellipsis);
        return;
    }
    for (size_t kept = MAX_KEPT_NESTING + 1; kept-- > 0;)
        if (text_width(collapse_arguments(&collapsed, name, kept, ellipsis)) <= columns) {
            text_append_safe(out, buffer_text(&collapsed));
            return;
        }
    keep_end(out, buffer_text(&collapsed), columns, "::", ellipsis);
}

void shorten(struct buffer *out, const char *text, size_t columns, enum shortening how,
             const char *ellipsis)
{
    if (text_width(text) <= columns)
        text_append_safe(out, text);
    else if (columns <= text_width(ellipsis))
        keep_start(out, text, columns, "");
    else if (how == KEEP_START)
        keep_start(out, text, columns, ellipsis);
    else if (how == KEEP_END)
        keep_end(out, text, columns, "/", ellipsis);
    else
        keep_function(out, text, columns, ellipsis);
}
