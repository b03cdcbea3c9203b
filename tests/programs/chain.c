/* chain MS: the plainest stack, main > outer > inner. -Dinner=NAME makes a different build. */
#include "spin.h"

FRAME void inner(long ms)
{
    spin(ms);
}

FRAME void outer(long ms)
{
    inner(ms);
}

int main(int argc, char **argv)
{
    outer(number_argument(argc, argv, 1));
    return 0;
}
