/* Arrays within a struct. */
#include "fields.h"

struct slot {
    long key;
    long value;
    long age;
};

struct table {
    long size;
    int counts[64];
    struct slot slots[8];
    int by_digit[10];
    short grid[4][6];
};

KEPT static long look_up(struct table *table, long i, long j)
{
    table->counts[i - 1]++;       /* = table.counts[] */
    table->grid[i][j] = 1;        /* = table.grid[][] */
    return table->slots[j].value; /* = table.slots[].value */
}

/* Less the constant, this address would be in another member. */
KEPT static long by_digit(const struct table *table, const char *digit)
{
    return table->by_digit[*digit - '0']; /* = table.by_digit[] */
}

KEPT static long oldest(const struct table *table, long count)
{
    long age = 0;

    for (long i = 0; i < count; i++)
        age = age * 5 + table->slots[i].age; /* = table.slots[].age */
    return age;
}

PROGRAM
{
    OBJECTS(struct table, table, 1);

    return look_up(table, hidden(2), hidden(3)) + oldest(table, hidden(8)) + by_digit(table, "7");
}
