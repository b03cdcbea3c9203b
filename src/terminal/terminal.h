/* A stream that a person reads, and what it can show. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

#define DEFAULT_COLUMNS 80
/* A narrower terminal is treated as this wide. */
#define MIN_COLUMNS 40

struct terminal {
    FILE *stream;
    size_t columns;   /* DEFAULT_COLUMNS unless it is a terminal */
    bool interactive; /* a terminal that understands escape codes */
    bool colour;      /* interactive, and NO_COLOR is not set */
    bool unicode;     /* the user's locale is UTF-8, so bars and lines need not be ASCII */
    bool wide;        /* never shorten a name, however long the line gets */
};

struct terminal terminal_for(FILE *stream);

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_YELLOW,
    STYLE_GREEN,
    STYLE_CYAN,
    STYLE_MAGENTA,
};

/* The escape code that switches to `style` from any other; "" without colour. */
const char *terminal_style(const struct terminal *terminal, enum style style);
