#include "base/map.h"

#include "support/check.h"
#include "support/random.h"

#define KEYS 300

/* Includes 0, and keys that differ only in their high bits. */
static uint64_t key_of(size_t index)
{
    return index % 2 ? -(uint64_t)index : (uint64_t)index << 48;
}

static void assert_matches(const struct map *map, const uint64_t model[KEYS])
{
    uint64_t count = 0, sum = 0;

    for (size_t i = 0; i < KEYS; i++) {
        const struct map_entry *entry = map_find(map, key_of(i));

        assert_int_equal(!entry, !model[i]);
        assert_int_equal(entry ? entry->number : 0, model[i]);
        count += model[i] != 0;
        sum += model[i];
    }
    assert_int_equal(map->count, count);
    map_for_each (entry, map) {
        count--;
        sum -= entry->number;
    }
    assert_int_equal(count | sum, 0);
}

TEST(agrees_with_an_array)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        SCOPED(map_free) struct map map = {0};
        struct random random = {seed};
        uint64_t model[KEYS] = {0}; /* 0 for an absent key */

        for (int step = 0; step < 600; step++) {
            /* Few keys keep the table small, so that probes wrap round its end. */
            size_t index = random_below(&random, seed * KEYS / 30);

            if (random_below(&random, 3)) {
                struct map_entry *entry = map_insert(&map, key_of(index));

                assert_int_equal(entry->number, model[index]);
                entry->number = model[index] = random_next(&random) | 1;
            } else {
                map_remove(&map, key_of(index));
                model[index] = 0;
            }
            assert_matches(&map, model);
        }
    }
}

TEST(a_zeroed_or_freed_map_is_empty)
{
    struct map map = {0};

    for (int round = 0; round < 2; round++) {
        assert_null(map_get(&map, 7));
        assert_null(map_next(&map, NULL));
        map_remove(&map, 7);
        map_insert(&map, 7)->pointer = &map;
        assert_ptr_equal(map_get(&map, 7), &map);
        map_free(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(a_zeroed_or_freed_map_is_empty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
