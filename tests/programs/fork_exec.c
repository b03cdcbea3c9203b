/* fork_exec [PROGRAM ARGS...]: spins in a forked child, then in the parent, and becomes PROGRAM. */
#include "spin.h"

#include <sys/wait.h>
#include <unistd.h>

FRAME void in_child(void)
{
    spin(100);
}

FRAME void in_parent(void)
{
    spin(100);
}

int main(int argc, char **argv)
{
    if (fork() == 0) {
        in_child();
        return 0;
    }
    REQUIRE(wait(NULL) > 0);
    in_parent();
    if (argc > 1)
        REQUIRE(execv(argv[1], argv + 1) == 0);
    return 0;
}
