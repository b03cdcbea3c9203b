#include "terminal/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <string.h>
#include <term.h>
/* term.h names a macro after every capability. */
#undef columns

#include "base/affix.h"
#include "terminal/key.h"
#include "terminal/text.h"

#define CONTROL_L 0x0c

struct screen {
    SCREEN *curses;
    FILE *input;
    struct terminal picture; /* its stream fills `text` */
    char *text;
    size_t size;
};

static const struct {
    attr_t attributes;
    short colour; /* or 0 */
} looks[] = {
    [STYLE_PLAIN] = {A_NORMAL},
    [STYLE_BOLD] = {A_BOLD},
    [STYLE_DIM] = {A_DIM},
    [STYLE_RED] = {A_NORMAL, COLOR_RED},
    [STYLE_YELLOW] = {A_NORMAL, COLOR_YELLOW},
    [STYLE_GREEN] = {A_NORMAL, COLOR_GREEN},
    [STYLE_CYAN] = {A_NORMAL, COLOR_CYAN},
    [STYLE_MAGENTA] = {A_NORMAL, COLOR_MAGENTA},
};

struct error *screen_check(void)
{
    int status;

    if (!isatty(STDOUT_FILENO))
        return error_with_hint(error_new("standard output is not a terminal"),
                               "for text or JSON, use 'perch record' and then 'perch report'");

    bool is_known = setupterm(NULL, STDOUT_FILENO, &status) == OK;
    bool can_draw = is_known && cursor_address;
    if (is_known)
        del_curterm(cur_term);
    if (!can_draw)
        return error_with_hint(error_new("cannot draw on the terminal '%s'", getenv("TERM") ?: ""),
                               "set TERM, for example to xterm");
    return NULL;
}

struct error *screen_open(struct screen **out)
{
    AUTO(screen) struct screen *screen = NEW(struct screen);

    screen->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    screen->curses = screen->input ? newterm(NULL, stdout, screen->input) : NULL;
    if (!screen->curses)
        return error_with_hint(error_new("cannot read keys from the terminal"),
                               "do not redirect standard input");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(50);

    screen->picture = terminal_for(stdout);
    if (screen->picture.colour && has_colors()) {
        start_color();
        use_default_colors();
        for (size_t style = 0; style < ARRAY_SIZE(looks); style++)
            if (looks[style].colour)
                init_pair(style, looks[style].colour, -1);
    }
    *out = TAKE(screen);
    return NULL;
}

void screen_close(struct screen *screen)
{
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    if (screen->input && screen->input != stdin)
        fclose(screen->input);
    free(screen);
}

int screen_input_fd(const struct screen *screen)
{
    return fileno(screen->input);
}

int screen_read_key(struct screen *screen)
{
    static const int named[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
    };
    wint_t key;

    set_term(screen->curses);
    int kind = get_wch(&key);
    if (kind == ERR)
        return PRESS_NOTHING;
    if (kind == OK && key == CONTROL_L)
        clearok(curscr, true);
    if (kind == OK)
        return key == '\b' ? PRESS_BACKSPACE : key && key != CONTROL_L ? (int)key : PRESS_OTHER;
    for (size_t i = 0; i < ARRAY_SIZE(named); i++)
        if (named[i][0] == (int)key)
            return named[i][1];
    return PRESS_OTHER;
}

const struct terminal *screen_begin(struct screen *screen, size_t *height)
{
    screen->picture.stream = open_memstream(&screen->text, &screen->size);
    if (!screen->picture.stream)
        abort();
    screen->picture.columns = MAX(COLS, MIN_COLUMNS);
    *height = LINES;
    return &screen->picture;
}

/* A page writes no escape codes but those of its styles. */
static char *take_style(const struct screen *screen, char *text)
{
    for (size_t style = 0; style < ARRAY_SIZE(looks); style++) {
        const char *code = terminal_style(&screen->picture, style);

        if (starts_with(text, code)) {
            attrset(looks[style].attributes | COLOR_PAIR(looks[style].colour ? style : 0));
            return text + strlen(code);
        }
    }
    return text + 1;
}

static void draw_line(const struct screen *screen, int y, char *text)
{
    move(y, 0);
    for (size_t room = COLS; *text;) {
        AUTO_FREE char *run = xstrndup(text, strcspn(text, "\033"));

        text += strlen(run);
        run[text_head(run, room)] = '\0';
        room -= text_width(run);
        addstr(run);
        if (*text)
            text = take_style(screen, text);
    }
}

void screen_end(struct screen *screen, size_t highlighted_line)
{
    fclose(TAKE(screen->picture.stream));

    AUTO_FREE char *text = TAKE(screen->text);
    char *rest = text;
    erase();
    for (int y = 0; y < LINES && rest; y++)
        draw_line(screen, y, strsep(&rest, "\n"));
    if (highlighted_line < (size_t)LINES)
        mvchgat(highlighted_line, 0, -1, A_REVERSE, 0, NULL);
    refresh();
}
