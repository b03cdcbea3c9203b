/* Usage: gaps RATE_HZ SECONDS
 * Spins on the CPU's counter under 4 KB of live stack, and prints how many gaps in its readings
 * were samples, and their median length in nanoseconds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LIVE_STACK_BYTES 4096
#define MIN_GAP_NS 1000
#define WARM_UP_NS 200e6
#define MAX_GAPS (1 << 18)

struct gap {
    uint64_t start, length; /* in counter ticks */
};

static inline uint64_t read_counter(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

/* Also lets the profiler finish starting. */
static double measure_ticks_per_ns(void)
{
    double start_ns = now_ns(), end_ns;
    uint64_t start = read_counter();

    while ((end_ns = now_ns()) < start_ns + WARM_UP_NS)
        ;
    return (read_counter() - start) / (end_ns - start_ns);
}

__attribute__((noinline)) static size_t watch(struct gap *gaps, uint64_t ticks, uint64_t min_gap)
{
    volatile char live[LIVE_STACK_BYTES];
    size_t count = 0;

    for (size_t i = 0; i < sizeof(live); i++)
        live[i] = 1;
    for (uint64_t last = read_counter(), end = last + ticks; last < end && count < MAX_GAPS;) {
        uint64_t now = read_counter();

        if (now - last > min_gap)
            gaps[count++] = (struct gap){last, now - last};
        last = now;
    }
    return count;
}

/* The scheduler's tick and other interrupts make gaps too, but not one period after another. */
static size_t keep_samples(const struct gap *gaps, size_t count, double period, uint64_t *lengths)
{
    size_t kept = 0;

    for (size_t i = 1, earlier = 0; i < count; i++) {
        while (gaps[i].start - gaps[earlier].start > 1.1 * period)
            earlier++;
        if (gaps[i].start - gaps[earlier].start > 0.9 * period)
            lengths[kept++] = gaps[i].length;
    }
    return kept;
}

static int compare_lengths(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

int main(int argc, char **argv)
{
    static struct gap gaps[MAX_GAPS];
    static uint64_t lengths[MAX_GAPS];

    if (argc != 3)
        return 2;

    double ticks_per_second = 1e9 * measure_ticks_per_ns();
    size_t count =
        watch(gaps, strtod(argv[2], NULL) * ticks_per_second, MIN_GAP_NS * ticks_per_second / 1e9);
    count = keep_samples(gaps, count, ticks_per_second / strtod(argv[1], NULL), lengths);
    qsort(lengths, count, sizeof(*lengths), compare_lengths);

    uint64_t median = lengths[count / 2];
    printf("%zu %.0f\n", count, 1e9 * median / ticks_per_second);
    return 0;
}
