/* pipeline ROUNDS PERCENT: does a fixed amount of four kinds of work, and PERCENT more hashing. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noinline))
#define WORDS 4096

static uint64_t next(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}

FRAME static uint64_t generate(uint64_t *words, uint64_t state)
{
    for (int i = 0; i < 60 * WORDS; i++)
        words[i % WORDS] = state = next(state);
    return state;
}

FRAME static uint64_t hash(const uint64_t *words, long count)
{
    uint64_t sum = 0;

    for (long i = 0; i < count; i++)
        sum = next(sum ^ words[i % WORDS]) >> 7;
    return sum;
}

FRAME static uint64_t chase(const uint64_t *words)
{
    uint64_t at = 0;

    for (int i = 0; i < 20 * WORDS; i++)
        at = (words[at] >> 40) % WORDS;
    return at;
}

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    static uint64_t words[WORDS];
    uint64_t state = 1, sum = 0;

    if (argc != 3)
        return 2;
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        state = generate(words, state);
        sum += hash(words, WORDS * (100 + strtol(argv[2], NULL, 10)));
        sum += chase(words);
        qsort(words, WORDS, sizeof(*words), compare);
        sum += words[0];
    }
    printf("%llx\n", (unsigned long long)sum);
    return 0;
}
