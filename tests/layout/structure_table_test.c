#include <stdio.h>

#include "specimen.h"

static const struct structure *only(struct specimen *specimen, const char *name)
{
    const struct structure *found[2];

    require(attributor_find_structures(specimen->attributor, name, found, 2) == 1);
    return found[0];
}

static const struct member *member_of(const struct structure *structure, const char *name)
{
    size_t i = 0;

    while (i < structure->member_count && strcmp(structure->members[i].name, name) != 0)
        i++;
    require(i < structure->member_count);
    return &structure->members[i];
}

/* pahole ends a member's line with a comment of "OFFSET SIZE", or of "OFFSET: BIT SIZE". */
static void check_member(const struct member *member, char *comment)
{
    uint64_t offset = strtoull(comment, &comment, 10);
    uint64_t bit = *comment == ':' ? strtoull(comment + 1, &comment, 10) : 0;

    assert_int_equal(member->bit_offset, offset * 8 + bit);
    assert_int_equal(member->is_bit_field ? member->storage_size : member_size(member),
                     strtoull(comment, NULL, 10));
}

/* pahole 1.24 cannot read their types. */
static bool has_atomic_member(const struct structure *structure)
{
    for (size_t i = 0; i < structure->member_count; i++) {
        if (structure->members[i].is_atomic)
            return true;
    }
    return false;
}

/* Returns how many structs were compared. */
static size_t compare_with_pahole(const char *fixture)
{
    AUTO(specimen) struct specimen *specimen = specimen_open(fixture);
    AUTO_FREE char *text = output_of("pahole --lang_exclude=c++,c++14 %s 2>/dev/null", fixture);
    const struct structure *structure = NULL;
    size_t compared = 0, members = 0;
    char *rest = text;

    for (char *line; (line = next_line(&rest));) {
        char *comment = strstr(line, "/* ");

        if (strncmp(line, "struct ", 7) == 0) {
            line += 7;
            structure = only(specimen, strsep(&line, " "));
            structure = has_atomic_member(structure) ? NULL : structure;
            members = 0;
        } else if (structure && strncmp(line, "\t/* size: ", 10) == 0) {
            assert_int_equal(structure->size, strtoull(line + 10, NULL, 10));
            assert_int_equal(structure->member_count, members);
            structure = NULL;
            compared++;
        } else if (structure && comment && line[1] != '\t' && strchr(line, ';')) {
            require(members < structure->member_count);
            check_member(&structure->members[members++], comment + 3);
        }
    }
    return compared;
}

TEST(sizes_and_offsets_agree_with_pahole)
{
    AUTO_FREE char *path = output_of("command -v pahole || true");

    if (!*path) {
        print_message("pahole is not installed\n");
        skip();
    }
    assert_in_range(compare_with_pahole("gcc-O1"), 25, 100);
    assert_in_range(compare_with_pahole("gcc-O3"), 25, 100);
    assert_in_range(compare_with_pahole("clang-O2"), 25, 100);
}

static void check_members(const char *fixture)
{
    AUTO(specimen) struct specimen *specimen = specimen_open(fixture);
    const struct structure *all = only(specimen, "everything");
    const struct structure *header = only(specimen, "header_t");

    assert_true(!all->is_packed && !all->is_cpp && !all->is_union);
    assert_int_equal(all->alignment, 32);
    assert_string_equal(all->declared.file, TESTS_DIR "/layout/fixtures/shapes.c");
    assert_int_equal(member_of(all, "letter")->declared.line, all->declared.line + 1);
    assert_string_equal(member_of(all, "names")->type, "const char *const *");
    assert_string_equal(member_of(all, "compare")->type, "int (*)()");
    assert_string_equal(member_of(all, "grid")->type, "char[3][5]");
    assert_int_equal(member_of(all, "grid")->alignment, 1);
    assert_int_equal(member_of(all, "high")->bit_size, 4);
    assert_int_equal(member_of(all, "high")->bit_offset, member_of(all, "low")->bit_offset + 3);
    assert_true(member_of(all, "")->is_anonymous && member_of(all, "")->nested->is_union);
    assert_true(member_of(all, "references")->is_atomic && !member_of(all, "letter")->is_atomic);
    assert_true(member_of(all, "lock")->is_lock && !member_of(all, "letter")->is_lock);
    assert_int_equal(member_of(all, "wave")->alignment, 16);
    assert_true(member_of(all, "rest")->is_flexible && !member_of(all, "grid")->is_flexible);

    assert_true(header->is_packed);
    assert_string_equal(header->name, "header_t");
    assert_int_equal(member_of(header, "stamp")->alignment, 1);
}

TEST(members_are_described)
{
    check_members("gcc-shapes");
    check_members("clang-shapes");
}

static void check_qualifiers(const char *fixture)
{
    static const struct member expected[] = {
        {"both", "const volatile int", .is_volatile = true},
        {"three", "const volatile _Atomic int", .is_volatile = true, .is_atomic = true},
        {"bytes", "const volatile char[2]", .is_volatile = true, .is_array = true},
        {"pointer", "const volatile char *const volatile restrict", .is_volatile = true},
        {"to_volatile", "volatile int *"},
        {"to_array", "_Atomic int (*)[4]"},
        {"status", "status_t", .is_volatile = true},
        {"flags", NULL, .is_volatile = true, .is_array = true}, /* compilers spell it differently */
        {"counters", "counters_t", .is_atomic = true, .is_array = true},
        {"memory", "struct nonvolatile"},
    };
    AUTO(specimen) struct specimen *specimen = specimen_open(fixture);
    const struct structure *qualified = only(specimen, "qualified");

    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        const struct member *member = member_of(qualified, expected[i].name);

        if (expected[i].type)
            assert_string_equal(member->type, expected[i].type);
        assert_int_equal(member->is_volatile, expected[i].is_volatile);
        assert_int_equal(member->is_atomic, expected[i].is_atomic);
        assert_int_equal(member->is_array, expected[i].is_array);
    }
}

TEST(qualifiers_survive_any_order_and_any_typedef)
{
    check_qualifiers("gcc-shapes");
    check_qualifiers("clang-shapes");
}

static void check_classes(const char *fixture)
{
    AUTO(specimen) struct specimen *specimen = specimen_open(fixture);
    const struct structure *dog = only(specimen, "zoo::Dog");
    const struct structure *animal = only(specimen, "zoo::Animal");

    assert_true(dog->is_cpp && only(specimen, "Point")->is_cpp);
    assert_int_equal(member_of(dog, "zoo::Named")->kind, MEMBER_BASE);
    assert_int_equal(member_offset(member_of(dog, "zoo::Named")), 16);
    assert_ptr_equal(member_of(dog, "zoo::Animal")->nested, animal);
    assert_int_equal(member_of(animal, "zoo::Tag")->bit_size, 0);
    assert_int_equal(member_of(animal, "_vptr")->kind, MEMBER_VTABLE);
}

TEST(classes_show_their_bases)
{
    check_classes("gcc-O2");
    check_classes("clang-O2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_and_offsets_agree_with_pahole),
        cmocka_unit_test(members_are_described),
        cmocka_unit_test(qualifiers_survive_any_order_and_any_typedef),
        cmocka_unit_test(classes_show_their_bases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
