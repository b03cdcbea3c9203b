/* fiber: spins on a makecontext() stack in the heap, then on its own stack again. */
#include "spin.h"

#include <ucontext.h>

enum {
    STACK_SIZE = 64 * 1024
};

FRAME void in_fiber(void)
{
    spin(200);
}

FRAME void fiber_entry(void)
{
    in_fiber();
}

FRAME void after_fiber(void)
{
    spin(200);
}

int main(void)
{
    ucontext_t home, fiber;
    REQUIRE(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_entry, 0);
    REQUIRE(swapcontext(&home, &fiber) == 0);
    after_fiber();
    return 0;
}
