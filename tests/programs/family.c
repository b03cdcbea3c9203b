/* family IDLE_THREADS: starts a busy thread, a waiting child and some idle threads, and prints a
 * line. When its input ends the child spins, then a new thread, then a new child, and all exit. */
#include "spin.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_end_of_input(void)
{
    while (getchar() != EOF)
        continue;
}

FRAME _Noreturn void *idle_thread(void *unused)
{
    for (escape(unused);;)
        pause();
}

FRAME _Noreturn void *existing_thread(void *unused)
{
    for (escape(unused);;)
        spin(100);
}

FRAME void *future_thread(void *unused)
{
    spin(150);
    return unused;
}

FRAME _Noreturn void existing_child(void)
{
    wait_for_end_of_input();
    spin(150);
    _exit(0);
}

FRAME _Noreturn void future_child(void)
{
    spin(150);
    _exit(0);
}

static pthread_t start_thread(void *(*function)(void *))
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, NULL) == 0);
    return thread;
}

int main(int argc, char **argv)
{
    if (fork() == 0)
        existing_child();
    for (long left = number_argument(argc, argv, 1); left > 0; left--)
        start_thread(idle_thread);
    start_thread(existing_thread);
    puts("ready");
    fflush(stdout);

    wait_for_end_of_input();
    REQUIRE(wait(NULL) > 0);
    REQUIRE(pthread_join(start_thread(future_thread), NULL) == 0);
    if (fork() == 0)
        future_child();
    REQUIRE(wait(NULL) > 0);
    return 0;
}
