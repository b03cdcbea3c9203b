#include "store/sums.h"

static bool same_key(const struct sample *a, const struct sample *b)
{
    return a->task == b->task && a->event == b->event && a->state == b->state;
}

/* Most stacks are seen in one thread only, so the first key of each needs no hashing. */
static uint32_t *slot_of(struct sums *sums, const struct sample *sample)
{
    vector_extend_to(&sums->by_stack, (size_t)sample->stack + 1);

    uint32_t *slot = &sums->by_stack.items[sample->stack];
    if (!*slot || same_key(&sums->totals.items[*slot - 1], sample))
        return slot;

    uint32_t key[] = {sample->stack, sample->task, sample->event << 8 | sample->state};
    uint32_t id = record_table_intern(&sums->keys, key, sizeof(key));
    vector_extend_to(&sums->by_key, (size_t)id + 1);
    return &sums->by_key.items[id];
}

static bool absorb(struct sample *total, const struct sample *sample)
{
    if (total->count > UINT32_MAX - sample->count || total->weight > UINT64_MAX - sample->weight)
        return false;
    total->count += sample->count;
    total->weight += sample->weight;
    return true;
}

void sums_add(struct sums *sums, const struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t *slot = slot_of(sums, &samples[i]);

        if (!*slot || !absorb(&sums->totals.items[*slot - 1], &samples[i])) {
            vector_push(&sums->totals, samples[i]);
            *slot = sums->totals.count;
        }
    }
}

void sums_free(struct sums *sums)
{
    vector_free(&sums->totals);
    vector_free(&sums->by_stack);
    vector_free(&sums->by_key);
    record_table_free(&sums->keys);
}
