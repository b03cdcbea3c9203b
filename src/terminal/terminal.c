#include "terminal/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

/* By its name, because the locale itself is often not installed in a container. */
static bool locale_is_utf8(void)
{
    static const char *const by_precedence[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < ARRAY_SIZE(by_precedence); i++) {
        const char *locale = variable(by_precedence[i]);

        if (*locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

struct terminal terminal_for(FILE *stream)
{
    struct terminal terminal = {
        .stream = stream,
        .columns = DEFAULT_COLUMNS,
        .unicode = locale_is_utf8(),
    };
    struct winsize size;

    if (!isatty(fileno(stream)))
        return terminal;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col)
        terminal.columns = MAX(size.ws_col, MIN_COLUMNS);
    terminal.interactive = strcmp(variable("TERM"), "dumb") != 0;
    terminal.colour = terminal.interactive && !*variable("NO_COLOR");
    return terminal;
}

const char *terminal_style(const struct terminal *terminal, enum style style)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "\033[0m",   [STYLE_BOLD] = "\033[0;1m",     [STYLE_DIM] = "\033[0;2m",
        [STYLE_RED] = "\033[0;31m",  [STYLE_YELLOW] = "\033[0;33m",  [STYLE_GREEN] = "\033[0;32m",
        [STYLE_CYAN] = "\033[0;36m", [STYLE_MAGENTA] = "\033[0;35m",
    };

    return terminal->colour ? codes[style] : "";
}
