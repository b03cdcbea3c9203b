/* thread_names NAME...: spins in one thread of each name, in turn. */
#include "spin.h"

#include <pthread.h>
#include <sys/prctl.h>

FRAME void named_work(void)
{
    spin(50);
}

FRAME void *named_thread(void *name)
{
    REQUIRE(prctl(PR_SET_NAME, name) == 0);
    named_work();
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, named_thread, argv[i]) == 0);
        REQUIRE(pthread_join(thread, NULL) == 0);
    }
    return 0;
}
