/* split MS: spends 50, 30 and 20% of its time in three functions. */
#include "spin.h"

FRAME void fifty(void)
{
    spin(50);
}

FRAME void thirty(void)
{
    spin(30);
}

FRAME void twenty(void)
{
    spin(20);
}

FRAME void lesser_half(void)
{
    thirty();
    twenty();
}

int main(int argc, char **argv)
{
    for (long ms = number_argument(argc, argv, 1); ms > 0; ms -= 100) {
        fifty();
        lesser_half();
    }
    return 0;
}
