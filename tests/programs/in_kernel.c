/* in_kernel MS: spends its time in read(2). */
#include "spin.h"

#include <fcntl.h>
#include <unistd.h>

static char buffer[1 << 20];

FRAME void read_zeros(int fd)
{
    REQUIRE(read(fd, buffer, sizeof(buffer)) > 0);
}

int main(int argc, char **argv)
{
    int fd = open("/dev/zero", O_RDONLY);
    for (int64_t deadline = deadline_after(number_argument(argc, argv, 1)); before(deadline);)
        read_zeros(fd);
    return 0;
}
