#include "terminal/progress.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/memory.h"
#include "clock/anchor.h"
#include "terminal/text.h"

#define FIRST_DRAW_NS (300 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_TO_END "\033[K"

struct progress progress_start(FILE *stream)
{
    return (struct progress){
        .terminal = terminal_for(stream),
        .next_draw_ns = monotonic_now_ns() + FIRST_DRAW_NS,
    };
}

/* A background job would draw over the shell's prompt. */
static bool in_background(FILE *stream)
{
    pid_t foreground = tcgetpgrp(fileno(stream));

    return foreground > 0 && foreground != getpgrp();
}

void progress_show(struct progress *progress, const char *format, ...)
{
    if (!progress->terminal.interactive || monotonic_now_ns() < progress->next_draw_ns)
        return;
    progress->next_draw_ns = monotonic_now_ns() + REDRAW_NS;
    if (in_background(progress->terminal.stream))
        return;

    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    /* The last column stays empty, because writing to it wraps on some terminals. */
    AUTO_FREE char *safe = text_safe(text);
    fprintf(progress->terminal.stream, "\r%.*s" ERASE_TO_END,
            (int)text_head(safe, progress->terminal.columns - 1), safe);
    fflush(progress->terminal.stream);
    progress->visible = true;
}

void progress_clear(struct progress *progress)
{
    if (!progress->visible)
        return;
    fputs("\r" ERASE_TO_END, progress->terminal.stream);
    fflush(progress->terminal.stream);
    progress->visible = false;
}
