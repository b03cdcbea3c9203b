/* counted: causes 20,000 page faults, 200 sleeps and 300 calls, each in a function of its own.
 * They are spread out, so that a profiler which takes every one has time to keep up. */
#include "spin.h"

#include <sys/mman.h>

enum {
    PAGE = 4096,
    PAGES = 20000,
    SLEEPS = 200,
    CALLS = 300
};

FRAME void touch_pages(volatile char *memory)
{
    for (size_t page = 0; page < PAGES; page++)
        memory[page * PAGE] = 1;
}

FRAME void sleep_often(void)
{
    for (int i = 0; i < SLEEPS; i++)
        nap(1);
}

FRAME void called(void)
{
    spin(1);
}

FRAME void call_often(void)
{
    for (int i = 0; i < CALLS; i++)
        called();
}

int main(void)
{
    size_t size = (size_t)PAGES * PAGE;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE); /* fails only where there are no huge pages */
    touch_pages(memory);
    sleep_often();
    call_often();
    return 0;
}
