/* The one kind of error. A function that can fail returns NULL or an error that the caller owns. */
#pragma once

#include "base/memory.h"

struct error {
    char *message; /* one line that names the file or process and the cause; no full stop */
    char *hint;    /* one line on what to do about it, or NULL */
    int code;      /* the errno behind it, or 0 */
};

ALLOCATOR PRINTF_LIKE(1) struct error *error_new(const char *format, ...);

/* Appends ": " and the text of errno. */
ALLOCATOR PRINTF_LIKE(1) struct error *error_from_errno(const char *format, ...);

/* These three change `error` and return it. A later hint replaces an earlier one. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_with_hint(struct error *error, const char *format,
                                                       ...);
ALLOCATOR struct error *error_with_code(struct error *error, int code);
/* Puts the text and ": " before the message. */
ALLOCATOR PRINTF_LIKE(2) struct error *error_wrap(struct error *error, const char *format, ...);

/* Accepts NULL. */
void error_free(struct error *error);
DEFINE_AUTO(error, error_free);

/* For a step that is allowed to fail: frees the error, and says whether there was none. */
static inline bool succeeded(struct error *error)
{
    bool none = !error;

    error_free(error);
    return none;
}

/* Returns from the calling function if `call` fails. */
#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (unlikely(error_))          \
            return error_;             \
    } while (0)

/* Where code below src/cli sends a line that the user should see, though nothing has failed. */
struct notifier {
    void (*notify)(void *context, const char *line);
    void *context;
};

/* Does nothing when `notifier` or its function is NULL. */
PRINTF_LIKE(2) void notify(const struct notifier *notifier, const char *format, ...);
