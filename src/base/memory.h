/* Allocation, and guards that release things at the end of their scope.
 *
 * The x* functions never return NULL: they abort when memory runs out. Anything whose size comes
 * from outside must therefore be checked against a limit before it is allocated. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

/* libiberty exports functions of the same names, so the linker knows ours by others. */
#define LINKED_AS(name) __asm__("perch_" #name)

ALLOCATOR void *xmalloc(size_t size) LINKED_AS(malloc);
ALLOCATOR void *xcalloc(size_t count, size_t size) LINKED_AS(calloc);
ALLOCATOR void *xreallocarray(void *items, size_t count, size_t size) LINKED_AS(reallocarray);
ALLOCATOR void *xmemdup(const void *data, size_t size) LINKED_AS(memdup);
ALLOCATOR char *xstrdup(const char *text) LINKED_AS(strdup);
ALLOCATOR char *xstrndup(const char *text, size_t max_length) LINKED_AS(strndup);
ALLOCATOR PRINTF_LIKE(1) char *xasprintf(const char *format, ...) LINKED_AS(asprintf);
ALLOCATOR char *xvasprintf(const char *format, va_list arguments) LINKED_AS(vasprintf);

/* The calling function's own format and arguments, as a new string. */
#define FORMATTED(format)                             \
    ({                                                \
        va_list arguments_;                           \
        va_start(arguments_, format);                 \
        char *text_ = xvasprintf(format, arguments_); \
        va_end(arguments_);                           \
        text_;                                        \
    })

/* One zeroed object. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* For a process that will fill many megabytes and then exit: has the heap come in huge pages, where
 * the kernel allows. Page faults and TLB misses are otherwise a third of a large query. */
void heap_prefer_huge_pages(void);

static inline void auto_free(void *variable)
{
    free(*(void **)variable);
}

void auto_close(const int *fd);

#define AUTO_FREE __attribute__((cleanup(auto_free), unused))
#define AUTO_CLOSE __attribute__((cleanup(auto_close), unused))

/* After DEFINE_AUTO(thing, thing_free), `AUTO(thing) struct thing *t` is freed with its scope. */
#define DEFINE_AUTO(tag, destroy)                        \
    static inline void auto_##tag(struct tag **variable) \
    {                                                    \
        if (*variable)                                   \
            destroy(*variable);                          \
    }                                                    \
    struct tag
#define AUTO(tag) __attribute__((cleanup(auto_##tag), unused))

/* For a struct held by value: `SCOPED(buffer_free) struct buffer b = {0}`. */
#define SCOPED(release) __attribute__((cleanup(release), unused))

/* Move ownership out of a guarded variable. */
#define TAKE(pointer)                 \
    ({                                \
        __auto_type taken_ = pointer; \
        (pointer) = NULL;             \
        taken_;                       \
    })
#define TAKE_FD(fd)      \
    ({                   \
        int taken_ = fd; \
        (fd) = -1;       \
        taken_;          \
    })
