#include "store/sums.h"

/* The sums of a long recording do not fit in the cache. */
#define PREFETCH_DISTANCE 16

static void add_by_key(struct sums *sums, const struct sample *sample)
{
    uint32_t key[] = {sample->stack, sample->task, sample->event << 8 | sample->state};
    uint32_t id = record_table_intern(&sums->keys, key, sizeof(key));

    vector_extend_to(&sums->by_key, (size_t)id + 1);

    uint32_t *slot = &sums->by_key.items[id];
    if (!*slot || !sample_absorb(&sums->others.items[*slot - 1], sample)) {
        vector_push(&sums->others, *sample);
        *slot = sums->others.count;
    }
}

void sums_add(struct sums *sums, const struct sample *samples, size_t count, uint32_t stack_count)
{
    vector_extend_to(&sums->by_stack, stack_count);
    for (size_t i = 0; i < count; i++) {
        struct sample *sum = &sums->by_stack.items[samples[i].stack];

        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(&sums->by_stack.items[samples[i + PREFETCH_DISTANCE].stack]);
        if (!sum->count)
            *sum = samples[i];
        else if (!sample_absorb(sum, &samples[i]))
            add_by_key(sums, &samples[i]);
    }
}

struct sample *sums_finish(struct sums *sums, size_t *out_count)
{
    size_t used = 0;

    vector_for_each (sum, &sums->by_stack)
        if (sum->count)
            sums->by_stack.items[used++] = *sum;
    sums->by_stack.count = used;
    vector_for_each (sum, &sums->others)
        vector_push(&sums->by_stack, *sum);
    *out_count = sums->by_stack.count;
    return sums->by_stack.items;
}

void sums_free(struct sums *sums)
{
    vector_free(&sums->by_stack);
    vector_free(&sums->others);
    record_table_free(&sums->keys);
    vector_free(&sums->by_key);
}
