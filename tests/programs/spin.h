/* What the test programs share: spending a known amount of CPU time in a known frame. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its own frame: never inlined, cloned or merged with its twin. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif

#define INLINE static inline __attribute__((always_inline))

/* Ends the program if it could not set up the situation that it is there for. */
#define REQUIRE(condition)      \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            exit(99);           \
        }                       \
    } while (0)

INLINE int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Deadlines are in the thread's CPU time, so a busy machine does not change the sample count. */
INLINE int64_t deadline_after(long ms)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
}

INLINE int before(int64_t deadline_ns)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns;
}

/* Spends `ms` of CPU time in the caller's own code. */
INLINE void spin(long ms)
{
    for (int64_t deadline = deadline_after(ms); before(deadline);) {
        for (int i = 0; i < 400000; i++) /* the hot line */
            __asm__ volatile("");
    }
}

INLINE void nap(long ms)
{
    struct timespec time = {ms / 1000, ms % 1000 * 1000000};
    nanosleep(&time, NULL);
}

/* Makes the compiler assume that the memory is in use. */
INLINE void escape(const volatile void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

INLINE long number_argument(int argc, char **argv, int index)
{
    REQUIRE(index < argc);
    return strtol(argv[index], NULL, 10);
}
