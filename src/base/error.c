#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = NEW(struct error);

    error->message = FORMATTED(format);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int code = errno;
    AUTO_FREE char *what = FORMATTED(format);

    return error_with_code(error_new("%s: %s", what, strerror(code)), code);
}

struct error *error_with_hint(struct error *error, const char *format, ...)
{
    AUTO_FREE char *earlier = error->hint;

    error->hint = FORMATTED(format);
    return error;
}

struct error *error_with_code(struct error *error, int code)
{
    error->code = code;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    AUTO_FREE char *prefix = FORMATTED(format);
    AUTO_FREE char *inner = error->message;

    error->message = xasprintf("%s: %s", prefix, inner);
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}

void notify(const struct notifier *notifier, const char *format, ...)
{
    if (!notifier || !notifier->notify)
        return;

    AUTO_FREE char *line = FORMATTED(format);
    notifier->notify(notifier->context, line);
}
