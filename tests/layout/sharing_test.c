#include "layout/made_structure.h"
#include "layout/sharing.h"
#include "support/check.h"

struct deed {
    uint32_t tid, member;
    bool writes;
    uint64_t samples;
    int64_t first_ns, last_ns;
    uint32_t other_process;
    uint32_t also_reads; /* a member other than 0, in the same pattern */
    bool is_atomic;
};

/* "0w1" for each pair of members that are both written, and "0r1" if the second is only read; in
 * capitals if they contend. Then "?" for a lack of threads, or "[]" for neighbours. */
static void check(const char *expected, const struct deed *deeds, size_t count)
{
    struct made_structure made = {0};
    struct hit hits[8];
    struct use uses[8];
    struct touch touches[16];
    struct usage usage = {&made.structure, .uses = {uses, count}, .touches = {touches, 2 * count}};
    char actual[64] = "";

    for (int i = 0; i < 4; i++)
        add_member(&made, 8, 8);
    for (size_t i = 0; i < count; i++) {
        struct deed each = deeds[i];

        hits[i] = (struct hit){.process = each.tid ? 1 + each.other_process : 0,
                               .tid = each.tid,
                               .samples = each.samples,
                               .first_ns = each.first_ns,
                               .last_ns = each.last_ns};
        uses[i] = (struct use){&hits[i], 2 * i, each.also_reads ? 2 : 1};
        touches[2 * i] = (struct touch){{each.member, 8}, each.writes, each.is_atomic};
        touches[2 * i + 1] = (struct touch){{each.also_reads, 8}};
    }

    AUTO_FREE rivalry_list found = rivalries_find(&usage);
    vector_for_each (pair, &found)
        snprintf(actual + strlen(actual), sizeof(actual) - strlen(actual), "%u%c%u",
                 pair->rivals.a.member, (pair->rivals.contend ? "RW" : "rw")[pair->both_written],
                 pair->rivals.b.member);
    snprintf(actual + strlen(actual), sizeof(actual) - strlen(actual), "%s",
             (const char *[]){"", "?", "[]"}[sharing_doubt_of(&usage)]);
    assert_string_equal(actual, expected);
}
#define CHECK(expected, ...) \
    check(expected, (struct deed[]){__VA_ARGS__}, ARRAY_SIZE(((struct deed[]){__VA_ARGS__})))

TEST(threads_that_write_different_fields_are_rivals)
{
    CHECK("0W1", {1, 0, true, 100, 0, 99}, {2, 1, true, 90, 5, 99});
    CHECK("0r1", {1, 0, true, 100, 0, 99}, {2, 1, false, 90, 5, 99});
    CHECK("0R1", {1, 0, true, 100, 0, 99, .is_atomic = true}, {2, 1, false, 90, 5, 99});
    /* A queue: each end reads the other's index too. */
    CHECK("0W1", {1, 0, true, 100, 0, 99}, {2, 1, true, 90, 0, 99}, {1, 1, false, 100, 0, 99},
          {2, 0, false, 100, 0, 99});
}

TEST(threads_with_their_own_objects_are_not)
{
    CHECK("", {1, 0, true, 100, 0, 99}, {1, 1, true, 40, 0, 99}, {2, 0, true, 60, 0, 99},
          {2, 1, true, 70, 0, 99});
}

TEST(nor_are_readers_or_strangers)
{
    CHECK("", {1, 0, false, 100, 0, 99}, {2, 1, false, 100, 0, 99});
    CHECK("", {1, 0, true, 100, 0, 99}, {2, 1, true, 100, 0, 99, .other_process = 1});
    CHECK("", {1, 0, true, 100, 0, 99}, {1, 1, true, 100, 0, 99});
    CHECK("", {1, 0, true, 100, 0, 99}, {2, 1, true, 3, 0, 99});
}

TEST(what_is_not_reported_is_still_kept_apart)
{
    CHECK("0w1", {1, 0, true, 100, 0, 50}, {2, 1, true, 100, 49, 99});
    CHECK("0W10r21r2", {1, 0, true, 100, 0, 99, .also_reads = 2},
          {2, 1, true, 90, 0, 99, .also_reads = 2});
}

TEST(what_cannot_be_seen_is_doubted)
{
    CHECK("?", {0, 0, true, 100}, {0, 1, true, 90});
    CHECK("0w1?", {0, 0, true, 100, .is_atomic = true}, {0, 1, true, 90, .is_atomic = true});
    CHECK("[]", {1, 0, true, 100, .is_atomic = true}, {2, 0, true, 90, .is_atomic = true});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_write_different_fields_are_rivals),
        cmocka_unit_test(threads_with_their_own_objects_are_not),
        cmocka_unit_test(nor_are_readers_or_strangers),
        cmocka_unit_test(what_is_not_reported_is_still_kept_apart),
        cmocka_unit_test(what_cannot_be_seen_is_doubted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
