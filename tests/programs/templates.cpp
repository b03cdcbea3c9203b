// templates: spins under functions whose names hold spaces, commas and angle brackets.
#include "spin.h"

namespace shapes
{
template <typename First, typename Second> struct Pair {
};

template <typename Cell, int Size> struct Grid {
    FRAME void fill(long ms)
    {
        spin(ms);
    }

    FRAME void operator<<(long ms)
    {
        fill(ms);
    }
};
} // namespace shapes

int main()
{
    shapes::Grid<shapes::Pair<unsigned long, const char *>, 3>() << 200;
}
