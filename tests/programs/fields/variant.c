/* A union, whose members are told apart by size or not at all. */
#include "fields.h"

struct boxed {
    long unused;
    long content;
};

struct variant {
    int tag;
    union {
        char letter;
        long number;
        struct boxed *box;
    } as;
};

KEPT static long letter_of(const struct variant *variant)
{
    return variant->as.letter; /* = variant.as.letter */
}

KEPT static long unbox(const struct variant *variant)
{
    return variant->as.box->content; /* = variant.as boxed.content */
}

PROGRAM
{
    OBJECTS(struct variant, variant, 1);
    OBJECTS(struct boxed, box, 1);

    variant->as.box = box;
    return letter_of(variant) + unbox(variant);
}
