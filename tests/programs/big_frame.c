/* big_frame KIB MS: spins under one large frame, in the middle of which no page is present. */
#include "spin.h"

#include <alloca.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

FRAME void beyond_hole(long ms)
{
    spin(ms);
}

FRAME void big_frame(size_t size, long ms)
{
    char *buffer = alloca(size);
    char *first_page = buffer + -(uintptr_t)buffer % PAGE;
    /* The dynamic loader may have been this deep already. */
    REQUIRE(madvise(first_page, size - PAGE, MADV_DONTNEED) == 0);
    beyond_hole(ms);
}

int main(int argc, char **argv)
{
    big_frame(number_argument(argc, argv, 1) * 1024, number_argument(argc, argv, 2));
    return 0;
}
