/* odd_frames: spins under each kind of frame that needs more than "stack pointer plus constant".
 * Build with -fno-toplevel-reorder -falign-functions=1. */
#include "spin.h"

#include <alloca.h>
#include <string.h>

FRAME void under_alloca(void)
{
    spin(150);
}

FRAME void uses_alloca(size_t size)
{
    escape(memset(alloca(size), 0, size));
    under_alloca();
}

FRAME void under_realigned(void)
{
    spin(150);
}

/* With both, gcc finds the caller's frame through a DWARF expression. */
FRAME void realigns(size_t size)
{
    _Alignas(256) char aligned[256];
    escape(aligned);
    escape(memset(alloca(size), 0, size));
    under_realigned();
}

FRAME __attribute__((cold)) void under_cold_part(void)
{
    spin(150);
}

/* The call of a cold function moves to has_cold_part.cold. */
FRAME void has_cold_part(int unlikely)
{
    char local[64];
    escape(local);
    if (unlikely) {
        under_cold_part();
        escape(local + 1);
    }
    escape(local);
}

FRAME _Noreturn void never_returns(void)
{
    spin(150);
    exit(0);
}

/* Its return address is the first byte of the function that follows. */
FRAME void ends_in_call(void)
{
    never_returns();
}

FRAME void follows(void)
{
    escape(NULL);
}

int main(void)
{
    uses_alloca(1000);
    realigns(1000);
    has_cold_part(1);
    ends_in_call();
}
