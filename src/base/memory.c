#include "base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *or_abort(void *allocation)
{
    if (unlikely(!allocation)) {
        fputs("perch: out of memory\n", stderr);
        abort();
    }
    return allocation;
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return or_abort(reallocarray(items, count ?: 1, size ?: 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return or_abort(strdup(text));
}

char *xstrndup(const char *text, size_t max_length)
{
    return or_abort(strndup(text, max_length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return or_abort(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    return FORMATTED(format);
}

void auto_close(const int *fd)
{
    /* A function that fails by returning -1 must not have its errno replaced on the way out. */
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
