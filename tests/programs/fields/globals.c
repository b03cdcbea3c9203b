/* Variables at fixed addresses, or reached through the global offset table. */
#include "fields.h"

struct settings {
    long unused;
    long limit;
    int uses;
};

struct settings exported_settings;

struct settings every_setting[32];

struct settings *current_settings = &exported_settings;
long plain_numbers[32];

KEPT static long consult(long index)
{
    exported_settings.uses++;       /* = settings.uses */
    plain_numbers[index]++;         /* = */
    every_setting[index].uses++;    /* = settings.uses */
    return current_settings->limit; /* = settings.limit */
}

PROGRAM
{
    return consult(hidden(3));
}
