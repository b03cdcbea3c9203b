#include "profile/catalog.h"

#include "profile/info.h"
#include "support/check.h"

static void assert_only_empty_entries(struct catalog *catalog)
{
    assert_int_equal(catalog_add_string(catalog, ""), 0);
    assert_int_equal(catalog_add_object(catalog, (struct object){0}), 0);
    assert_int_equal(catalog_add_frame(catalog, (struct frame){0}), 0);
    assert_int_equal(catalog_add_stack(catalog, 0, 0), 0);
    assert_int_equal(catalog_add_label(catalog, (struct label){0}), 0);
    assert_int_equal(catalog_add_task(catalog, (struct task){0}), 0);
}

TEST(clearing_starts_a_new_generation)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    size_t empty_bytes = catalog_bytes(catalog);

    assert_only_empty_entries(catalog);
    catalog_truncated_root(catalog);
    assert_true(catalog_bytes(catalog) > empty_bytes);
    catalog_clear(catalog);
    assert_only_empty_entries(catalog);
    assert_int_equal(catalog_bytes(catalog), empty_bytes);
    assert_int_equal(catalog->generation, 1);
}

TEST(stacks_share_their_common_root)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    frame_id a = catalog_add_frame(catalog, (struct frame){.address = 1});
    frame_id b = catalog_add_frame(catalog, (struct frame){.address = 1, .flags = FRAME_RETURN});
    stack_id root = catalog_add_stack(catalog, 0, a);
    stack_id ab = catalog_add_stack(catalog, root, b);

    assert_int_not_equal(catalog_add_stack(catalog, root, a), ab);
    assert_int_equal(catalog_add_stack(catalog, catalog_add_stack(catalog, 0, a), b), ab);
    assert_int_equal(catalog->stacks.count, 4);
    assert_int_equal(catalog_stack(catalog, ab).parent, root);
    assert_int_equal(frame_lookup_address(catalog_frame(catalog, a)), 1);
    assert_int_equal(frame_lookup_address(catalog_frame(catalog, b)), 0);
}

TEST(there_is_one_truncated_root)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    stack_id root = catalog_truncated_root(catalog);
    struct frame frame = catalog_frame(catalog, catalog_stack(catalog, root).frame);

    assert_int_equal(catalog_truncated_root(catalog), root);
    assert_string_equal(catalog_string(catalog, frame.function), "[truncated]");
    assert_true(frame.flags & FRAME_TRUNCATED);
}

TEST(the_first_label_of_a_key_wins)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    const char *const pairs[][2] = {{"pod", "old"}, {"zone", "a"}, {"pod", "new"}};
    label_id labels = 0;

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        labels = catalog_add_label(catalog,
                                   (struct label){labels, catalog_add_string(catalog, pairs[i][0]),
                                                  catalog_add_string(catalog, pairs[i][1])});
    assert_string_equal(catalog_string(catalog, catalog_find_label(catalog, labels, "pod")), "new");
    assert_string_equal(catalog_string(catalog, catalog_find_label(catalog, labels, "zone")), "a");
    assert_int_equal(catalog_find_label(catalog, labels, "po"), 0);
}

TEST(notes_are_kept_once)
{
    SCOPED(profile_info_free) struct profile_info info = {0};

    profile_info_add_note(&info, "a");
    profile_info_add_note(&info, "b");
    profile_info_add_note(&info, "a");
    require(info.notes.count == 2);
    assert_string_equal(info.notes.items[1], "b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clearing_starts_a_new_generation),
        cmocka_unit_test(stacks_share_their_common_root),
        cmocka_unit_test(there_is_one_truncated_root),
        cmocka_unit_test(the_first_label_of_a_key_wins),
        cmocka_unit_test(notes_are_kept_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
