/* main_exits MS: a thread waits for the main thread to exit, prints a line, and spins. */
#include "spin.h"

#include <pthread.h>

static pthread_t main_thread;
static long spin_ms;

FRAME void after_main(void)
{
    spin(spin_ms);
}

FRAME void *survivor(void *unused)
{
    REQUIRE(pthread_join(main_thread, NULL) == 0);
    puts("alone");
    fflush(stdout);
    after_main();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    spin_ms = number_argument(argc, argv, 1);
    main_thread = pthread_self();
    REQUIRE(pthread_create(&thread, NULL, survivor, NULL) == 0);
    pthread_exit(NULL);
}
