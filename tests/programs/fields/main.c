/* Runs the programs that it was linked with, for as many milliseconds as its argument says. */
#include <time.h>

#include "fields.h"

static long (*programs[64])(void);
static size_t program_count;
static volatile long sink;

void add_program(long (*round)(void))
{
    programs[program_count++] = round;
}

KEPT void *zeroed(size_t size)
{
    return calloc(1, size);
}

KEPT long hidden(long number)
{
    sink = number;
    return sink;
}

int main(int argc, char **argv)
{
    clock_t end = (argc > 1 ? atol(argv[1]) : 100) * (CLOCKS_PER_SEC / 1000);

    while (clock() < end) {
        for (size_t i = 0; i < 64 * program_count; i++)
            sink = programs[i % program_count]();
    }
    return 0;
}
