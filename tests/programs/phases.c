/* phases PARSE_MS RENDER_MS STORE_MS...: spends that long in each function, ten times over, for
 * each three arguments in turn. It prints the time of day before, between and after those phases.
 */
#include "spin.h"

FRAME void parse(long ms)
{
    spin(ms);
}

FRAME void render(long ms)
{
    spin(ms);
}

FRAME void store(long ms)
{
    spin(ms);
}

int main(int argc, char **argv)
{
    for (int first = 1; printf("%.6f\n", (double)clock_ns(CLOCK_REALTIME) / 1e9) && first < argc;
         first += 3) {
        for (int round = 0; round < 10; round++) {
            parse(number_argument(argc, argv, first));
            render(number_argument(argc, argv, first + 1));
            store(number_argument(argc, argv, first + 2));
        }
    }
    return 0;
}
