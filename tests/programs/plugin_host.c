/* plugin_host FIRST SECOND: runs two libraries in turns, always at the same address. */
#include "spin.h"

#include <dlfcn.h>

/* Returns where the library's function was. */
INLINE uintptr_t run_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void (*run)(long) = (void (*)(long))dlsym(library, "plugin_run");
    run(20);
    REQUIRE(dlclose(library) == 0);
    return (uintptr_t)run;
}

FRAME uintptr_t run_first(const char *path)
{
    return run_plugin(path);
}

FRAME uintptr_t run_second(const char *path)
{
    return run_plugin(path);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (int turn = 0; turn < 8; turn++)
        REQUIRE(run_first(argv[1]) == run_second(argv[2]));
    return 0;
}
