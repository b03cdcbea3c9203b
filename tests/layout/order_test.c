#include <math.h>

#include "layout/made_structure.h"
#include "layout/order.h"
#include "support/check.h"
#include "support/random.h"

/* A structure and all that is made from it. Do not move it. */
struct specimen {
    struct made_structure made;
    struct patterns patterns;
    struct shape shape;
    struct cost_model model;
    struct rules rules;
    struct order_problem problem;
    uint32_t order[MAX_MADE_MEMBERS];
    uint64_t bit_offsets[MAX_MADE_MEMBERS];
};

static void specimen_free(struct specimen *specimen)
{
    rules_free(&specimen->rules);
    cost_model_free(&specimen->model);
    shape_free(&specimen->shape);
    patterns_free(&specimen->patterns);
}

/* `members` ends with a negative number. */
static void use(struct specimen *specimen, uint64_t weight, const int *members)
{
    struct access accesses[MAX_PATTERN_ACCESSES];
    size_t count = 0;

    for (; members[count] >= 0; count++)
        accesses[count] = access_to(&specimen->made, members[count]);
    patterns_add(&specimen->patterns, &specimen->made.structure, accesses, count, weight);
}
#define USE(specimen, weight, ...) use(specimen, weight, (const int[]){__VA_ARGS__, -1})

/* `constraints` has a space between each two. */
static struct error *prepare(struct specimen *specimen, const char *constraints)
{
    AUTO_VECTOR(struct constraint) list = {0};
    AUTO_FREE char *copy = xstrdup(constraints);

    for (char *rest = copy; rest && *rest;) {
        vector_push(&list, (struct constraint){0});
        assert_ok(constraint_parse(strsep(&rest, " "), &list.items[list.count - 1]));
    }
    patterns_rank(&specimen->patterns);
    specimen->shape = shape_of(&specimen->made.structure);
    specimen->model = cost_model_of(&specimen->shape, &specimen->patterns);
    specimen->problem = (struct order_problem){&specimen->model, &specimen->rules};
    for (uint32_t b = 0; b < MAX_MADE_MEMBERS; b++)
        specimen->order[b] = b;

    struct error *error = rules_build(&specimen->shape, list.items, list.count, &specimen->rules);
    vector_for_each (constraint, &list)
        constraint_free(constraint);
    return error;
}

static double lines_of(struct specimen *specimen)
{
    shape_place(&specimen->shape, specimen->order, specimen->bit_offsets);
    return cost_in_lines(&specimen->model, specimen->order, specimen->bit_offsets).average;
}

static size_t position_of(const struct specimen *specimen, uint32_t member)
{
    size_t at = 0;

    while (specimen->order[at] != member)
        at++;
    return at;
}

static size_t moves_of(const struct specimen *specimen)
{
    bool stays[MAX_MADE_MEMBERS];
    size_t moves = 0;

    find_unmoved(specimen->order, specimen->shape.blocks.count, NULL, stays);
    for (size_t b = 0; b < specimen->shape.blocks.count; b++)
        moves += !stays[b];
    return moves;
}

static void make_random(struct specimen *specimen, struct random *random, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t alignment = 1 << random_below(random, 4);
        uint64_t elements = random_below(random, 3) ? 1 : 1 + random_below(random, 80 / alignment);

        add_member(&specimen->made, alignment * elements, alignment);
    }
    for (size_t left = 1 + random_below(random, 2 + count / 4); left; left--)
        USE(specimen, 1 + random_below(random, 1000), random_below(random, count),
            random_below(random, count),
            random_below(random, 2) ? (int)random_below(random, count) : -1);
}

/* The model as it is defined, with a set of lines for each start. */
static double lines_by_definition(const struct specimen *specimen)
{
    double cost = 0, weight = 0;

    for (uint32_t start = 0; start < CACHE_LINE; start += specimen->model.step) {
        uint64_t lines = 0;

        vector_for_each (pattern, &specimen->patterns.list) {
            vector_for_each (piece, &pattern->pieces)
                for (uint64_t byte = piece->offset; byte < piece->offset + piece->size; byte++)
                    lines |= 1ULL << (start + specimen->bit_offsets[piece->member] / 8 + byte) /
                                         CACHE_LINE;
            cost += (double)pattern->weight * __builtin_popcountll(lines);
            weight += (double)pattern->weight;
        }
    }
    return cost / weight;
}

TEST(the_cost_of_a_known_case)
{
    SCOPED(specimen_free) struct specimen specimen = {0};

    /* 16-byte starts: bytes 0 and 32 share a line at two of the four, and byte 152 never does. */
    for (int i = 0; i < 20; i++)
        add_member(&specimen.made, 8, 8);
    USE(&specimen, 1, 19);
    USE(&specimen, 2, 0, 4);
    USE(&specimen, 1, 4, 0);
    assert_ok(prepare(&specimen, ""));
    assert_float_equal(lines_of(&specimen), (3 * 1.5 + 1 * 2.5) / 4, 1e-6);
}

TEST(the_cost_is_as_defined_in_any_order)
{
    struct random random = {1};

    for (int round = 0; round < 300; round++) {
        SCOPED(specimen_free) struct specimen specimen = {0};

        make_random(&specimen, &random, 20);
        assert_ok(prepare(&specimen, ""));
        for (uint32_t i = 0; i < 20; i++) {
            uint32_t other = random_below(&random, i + 1);

            specimen.order[i] = specimen.order[other];
            specimen.order[other] = i;
        }

        double lines = lines_of(&specimen);
        assert_float_equal(lines, lines_by_definition(&specimen), 1e-5);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static double best_by_brute_force(const struct order_problem *problem, uint32_t *order, size_t from,
                                  size_t count)
{
    double best = from == count ? order_score(problem, order) : INFINITY;

    for (size_t i = from; i < count; i++) {
        uint32_t first = order[from], other = order[i];

        order[from] = other, order[i] = first;
        double score = best_by_brute_force(problem, order, from + 1, count);
        best = MIN(best, score);
        order[i] = other, order[from] = first;
    }
    return best;
}

TEST(the_search_finds_what_brute_force_does)
{
    static const char *const constraints[] = {
        "", "", "s::fixed(m5)=1", "s::group(m0)=1 s::group(m6)=1 s::fixed(m6)=3",
        "s::group(2)<group(1) s::group(m0-m1)=1 s::group(m4)=2 s::group(m6)=2"};
    struct random random = {2};
    int exact = 0, impossible = 0, rounds = 150;

    for (int round = 0; round < rounds; round++) {
        SCOPED(specimen_free) struct specimen specimen = {0};

        make_random(&specimen, &random, 7);
        assert_ok(prepare(&specimen, constraints[round % ARRAY_SIZE(constraints)]));

        double best = best_by_brute_force(&specimen.problem, specimen.order, 0, 7);
        assert_int_equal(order_search(&specimen.problem, specimen.order), !isinf(best));
        impossible += !!isinf(best);
        if (isinf(best))
            continue;

        double found = order_score(&specimen.problem, specimen.order);
        assert_true(found <= best * 1.01);
        exact += found <= best + 1e-9;
    }
    assert_true(impossible < rounds / 5);
    assert_true(exact >= (rounds - impossible) * 98 / 100);
}

TEST(it_moves_the_one_cold_member_that_is_in_the_way)
{
    SCOPED(specimen_free) struct specimen specimen = {0};

    for (int i = 0; i < 9; i++)
        add_member(&specimen.made, i == 3 ? 200 : 4, 4);
    USE(&specimen, 1, 0, 1, 2, 4, 5, 6);
    assert_ok(prepare(&specimen, ""));
    assert_true(order_search(&specimen.problem, specimen.order));
    assert_int_equal(moves_of(&specimen), 1);
    assert_true(position_of(&specimen, 3) > position_of(&specimen, 6));
}

TEST(it_gathers_the_hot_members_of_300_without_growing)
{
    static const int hot[] = {7, 61, 130, 188, 243, 299, -1};
    struct random random = {3};

    for (int round = 0; round < 3; round++) {
        SCOPED(specimen_free) struct specimen specimen = {0};

        /* Largest first, so that there is no padding to spend. */
        for (uint32_t i = 0; i < 300; i++)
            add_member(&specimen.made, (8 >> i / 76) * (i % 10 == 5 ? 8 : 1), 8 >> i / 76);
        use(&specimen, 1000000, hot);
        for (int i = 0; i < 40; i++)
            USE(&specimen, 1 + random_below(&random, 50), random_below(&random, 300));
        assert_ok(prepare(&specimen, ""));
        assert_true(lines_of(&specimen) > 4.5);
        assert_true(order_search(&specimen.problem, specimen.order));
        assert_true(lines_of(&specimen) < 1.4);
        assert_true(shape_place(&specimen.shape, specimen.order, specimen.bit_offsets) <=
                    specimen.made.structure.size * 8);
        assert_in_range(moves_of(&specimen), 5, 8);
    }
}

TEST(it_moves_few_where_each_move_would_leave_a_hole)
{
    static const uint32_t sizes[] = {8, 4, 1, 2};
    SCOPED(specimen_free) struct specimen specimen = {0};

    for (int i = 0; i < 300; i++)
        add_member(&specimen.made, sizes[i % 4], sizes[i % 4]);
    USE(&specimen, 1, 3, 77, 150, 201, 298);
    assert_ok(prepare(&specimen, ""));
    assert_true(order_search(&specimen.problem, specimen.order));
    assert_true(lines_of(&specimen) < 1.3);
    assert_in_range(moves_of(&specimen), 4, 10);
}

TEST(bases_and_flexible_arrays_stay_where_they_are)
{
    SCOPED(specimen_free) struct specimen specimen = {0};

    add_member(&specimen.made, 8, 8)->kind = MEMBER_VTABLE;
    add_member(&specimen.made, 128, 8)->kind = MEMBER_BASE;
    add_member(&specimen.made, 8, 8);
    add_member(&specimen.made, 128, 8);
    add_member(&specimen.made, 8, 8)->is_flexible = true;
    USE(&specimen, 1, 0, 2, 4);
    assert_ok(prepare(&specimen, ""));
    assert_true(order_search(&specimen.problem, specimen.order));
    assert_memory_equal(specimen.order, ((uint32_t[]){0, 1, 3, 2, 4}), 5 * sizeof(uint32_t));
}

TEST(rivals_are_parted_and_never_joined)
{
    for (int written = 0; written < 2; written++) {
        SCOPED(specimen_free) struct specimen specimen = {0};
        struct rivals rivals = {{0, 8}, {written ? 1 : 19, 8}, written};

        for (int i = 0; i < 20; i++)
            add_member(&specimen.made, 8, 8);
        USE(&specimen, 1, 0, rivals.b.member);
        assert_ok(prepare(&specimen, ""));
        specimen.problem.rivals = &rivals;
        specimen.problem.rival_count = 1;
        assert_true(order_search(&specimen.problem, specimen.order));
        assert_float_equal(lines_of(&specimen), 2, 1e-6);
        assert_int_equal(moves_of(&specimen), written);
    }
}

TEST(constraints_are_obeyed)
{
    SCOPED(specimen_free) struct specimen specimen = {0};

    for (int i = 0; i < 40; i++)
        add_member(&specimen.made, 8, 8);
    USE(&specimen, 1, 3, 21, 38);
    assert_ok(prepare(&specimen, "s::group(m20-m22)=1 s::group(m30)=2 s::group(m2)=2 "
                                 "s::group(1)<group(2) s::fixed(m39)=0 other::fixed(x)=0"));
    assert_true(order_search(&specimen.problem, specimen.order));

    size_t a = position_of(&specimen, 20), b = position_of(&specimen, 21),
           c = position_of(&specimen, 22);
    size_t d = position_of(&specimen, 30), e = position_of(&specimen, 2);
    assert_int_equal(specimen.order[0], 39);
    assert_int_equal(MAX(a, MAX(b, c)) - MIN(a, MIN(b, c)), 2);
    assert_int_equal(MAX(d, e) - MIN(d, e), 1);
    assert_true(a < d);
    assert_true(lines_of(&specimen) < 1.3);
}

TEST(a_contradiction_or_an_unknown_name_is_explained)
{
    static const char *const cases[][2] = {
        {"s::fixed(m1)=1 s::fixed(m2)=1", "m1 must be at index 1"},
        {"s::fixed(m1)=1 s::fixed(m1)=2", "m1 must be at index 1"},
        {"s::fixed(m1)=0", "m0 must be at index 0"},
        {"s::fixed(m1)=4", "the last index is 3"},
        {"s::group(m1)=1 s::group(m1-m2)=2", "m1 is in group 1 already"},
        {"s::group(m2-m1)=1", "m2 is declared after m1"},
        {"s::group(m1)=1 s::group(1)<group(1)", "before itself"},
        {"s::group(m1)=1 s::group(m2)=2 s::group(m3)=3 s::group(2)<group(3) s::group(1)<group(2) "
         "s::group(3)<group(1)",
         "group 1 would come before itself"},
        {"s::group(m1)=1 s::group(1)<group(7)", "no field is in group 7"},
        {"s::group(nothing)=1", "s has no field 'nothing'"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED(specimen_free) struct specimen specimen = {0};

        for (int m = 0; m < 4; m++)
            add_member(&specimen.made, 8, 8)->kind = m ? MEMBER_FIELD : MEMBER_BASE;
        assert_fails(prepare(&specimen, cases[i][0]), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cost_of_a_known_case),
        cmocka_unit_test(the_cost_is_as_defined_in_any_order),
        cmocka_unit_test(the_search_finds_what_brute_force_does),
        cmocka_unit_test(it_moves_the_one_cold_member_that_is_in_the_way),
        cmocka_unit_test(it_gathers_the_hot_members_of_300_without_growing),
        cmocka_unit_test(it_moves_few_where_each_move_would_leave_a_hole),
        cmocka_unit_test(bases_and_flexible_arrays_stay_where_they_are),
        cmocka_unit_test(rivals_are_parted_and_never_joined),
        cmocka_unit_test(constraints_are_obeyed),
        cmocka_unit_test(a_contradiction_or_an_unknown_name_is_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
