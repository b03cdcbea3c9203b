#include "base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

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

void heap_prefer_huge_pages(void)
{
    const int reserve = 256 * MIB, largest_from_heap = 32 * MIB, usual_reserve = 128 * KIB;
    char *before = sbrk(0);

    /* Make malloc() extend the heap now, once, and take even large blocks from it. */
    mallopt(M_MMAP_THRESHOLD, largest_from_heap);
    mallopt(M_TRIM_THRESHOLD, 2 * reserve);
    mallopt(M_TOP_PAD, reserve);
    void *volatile block = malloc(MIB);
    free(block);
    mallopt(M_TOP_PAD, usual_reserve);

    char *start = before + -(uintptr_t)before % getpagesize(), *end = sbrk(0);
    if (end > start)
        madvise(start, end - start, MADV_HUGEPAGE);
}

void auto_close(const int *fd)
{
    /* A function that fails by returning -1 must not have its errno replaced on the way out. */
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
