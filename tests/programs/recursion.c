/* recursion DEPTH MS: spins under DEPTH frames of at least 64 bytes each. */
#include "spin.h"

FRAME void bottom(long ms)
{
    spin(ms);
}

FRAME void descend(long depth, long ms) /* NOLINT(misc-no-recursion) */
{
    char padding[48];
    escape(padding);
    if (depth > 1)
        descend(depth - 1, ms);
    else
        bottom(ms);
}

int main(int argc, char **argv)
{
    descend(number_argument(argc, argv, 1), number_argument(argc, argv, 2));
    return 0;
}
