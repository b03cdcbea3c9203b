#include "cli/console.h"

#include <errno.h>
#include <stdarg.h>

#include "base/affix.h"
#include "base/file.h"
#include "cli/commands.h"
#include "terminal/text.h"

static void print_line(enum style style, const char *prefix, const char *text)
{
    /* Results and messages often share a terminal, and should come in the order they were made. */
    fflush(stdout);

    int output_errno = errno;
    struct terminal terminal = terminal_for(stderr);
    AUTO_FREE char *safe = text_safe(text);

    fprintf(stderr, "%s%s%s %s\n", terminal_style(&terminal, style), prefix,
            terminal_style(&terminal, STYLE_PLAIN), safe);
    errno = output_errno;
}

void console_say(const char *format, ...)
{
    char *line;
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) < 0)
        line = xstrdup(format);
    va_end(arguments);
    print_line(STYLE_BOLD, "perch:", line);
    free(line);
}

int console_fail(struct error *error)
{
    if (!error)
        return EXIT_DONE;
    print_line(STYLE_RED, "perch:", error->message);
    if (error->hint)
        print_line(STYLE_CYAN, " hint:", error->hint);
    error_free(error);
    return EXIT_FAILED;
}

const char *command_prefix(const char *command)
{
    return starts_with(path_base_name(command), "bcpi") ? "" : "perch ";
}

int console_usage(const char *command, struct error *error)
{
    if (!error->hint)
        error = error_with_hint(error, "see '%s%s --help'", command_prefix(command), command);
    console_fail(error);
    return EXIT_USAGE;
}

static void notify_console(void *progress, const char *line)
{
    if (progress)
        progress_clear(progress);
    console_say("%s", line);
}

struct notifier console_notifier(struct progress *progress)
{
    return (struct notifier){notify_console, progress};
}
