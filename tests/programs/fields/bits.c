/* Bit-fields that share a byte. */
#include "fields.h"

struct flags {
    long id;
    unsigned ready : 1;
    unsigned dirty : 1;
    unsigned level : 4;
    unsigned rest : 10;
};

KEPT static void soil(struct flags *flags)
{
    flags->dirty = 1; /* = flags.dirty */
}

KEPT static long level_of(const struct flags *flags)
{
    return flags->level; /* = flags.level */
}

KEPT static long if_dirty(const struct flags *flags)
{
    return flags->dirty ? hidden(1) : 0; /* = flags.dirty */
}

PROGRAM
{
    OBJECTS(struct flags, flags, 1);

    soil(flags);
    return level_of(flags) + if_dirty(flags);
}
