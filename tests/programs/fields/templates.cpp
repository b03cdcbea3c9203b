/* Two instances of one template, a range-based loop and a lambda. */
#include "fields.h"

struct Wide {
    long words[3];
};

template <typename T> struct Cell {
    T before;
    long stored;
};

template <typename T> struct Row {
    Cell<T> *first, *last;

    Cell<T> *begin() const
    {
        return first;
    }
    Cell<T> *end() const
    {
        return last;
    }
};

template <typename T> KEPT static long fold(const Row<T> &row)
{
    long sum = 0;
    auto add = [&sum](const Cell<T> &cell) {
        sum = sum * 3 + cell.stored; /* = Cell<char>.stored Cell<Wide>.stored */
    };

    for (const Cell<T> &cell : row)
        add(cell);
    return sum;
}

PROGRAM
{
    OBJECTS(Cell<char>, narrow, COUNT);
    OBJECTS(Cell<Wide>, wide, COUNT);

    return fold(Row<char>{narrow, narrow + COUNT}) + fold(Row<Wide>{wide, wide + COUNT});
}
