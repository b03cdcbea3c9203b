/* The whole terminal, through ncurses: it shows what a page wrote, and reads keys. There can be one
 * at a time, for one thread. */
#pragma once

#include "base/error.h"
#include "terminal/terminal.h"

struct screen;

/* Fails unless standard output is a terminal that can be drawn on. Changes nothing. */
MUST_CHECK struct error *screen_check(void);

MUST_CHECK struct error *screen_open(struct screen **out);
/* Puts the terminal back as it was. */
void screen_close(struct screen *screen);
DEFINE_AUTO(screen, screen_close);

/* Readable when there is a key. */
int screen_input_fd(const struct screen *screen);
/* A key of key.h, or PRESS_NOTHING. Does not wait. */
int screen_read_key(struct screen *screen);

/* Starts a picture, which is to be written to the result in at most `*height` lines. */
const struct terminal *screen_begin(struct screen *screen, size_t *height);
/* Shows it, with one line highlighted. */
void screen_end(struct screen *screen, size_t highlighted_line);
