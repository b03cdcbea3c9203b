#include "process/address_space.h"

#include "support/check.h"
#include "support/random.h"

#define PAGE 4096
#define PAGES 64

/* What is at one page. */
struct page {
    bool is_mapped;
    struct module *module;
    uint64_t file_offset;
};

static void check(const struct address_space *space, const struct page *model)
{
    uint64_t end = 0;

    vector_for_each (region, &space->regions) {
        assert_true(end <= region->start && region->start < region->end);
        end = region->end;
    }
    for (uint64_t address = 0; address < PAGES * PAGE; address += address % PAGE ? 1 : PAGE - 1) {
        const struct code_region *region = code_map_find(address_space_code(space), address);
        const struct page *page = &model[address / PAGE];

        assert_int_equal(region != NULL, page->is_mapped);
        if (region)
            assert_ptr_equal(region->owner, page->module);
        if (region && page->module)
            assert_int_equal(address - region->bias, page->file_offset + address % PAGE);
    }
}

static void map_at_random(struct random *random, struct modules *modules,
                          struct address_space *space, struct page *model)
{
    static const char *const paths[] = {"//anon", "[one]", "[two]", "[three]"};
    uint64_t first = random_below(random, PAGES);
    uint64_t count = random_below(random, MIN(PAGES - first + 1, (uint64_t)12));
    struct mapping mapping = {first * PAGE, count * PAGE, random_below(random, 9) * PAGE,
                              .path = paths[random_below(random, ARRAY_SIZE(paths))]};
    struct module *module = modules_get(modules, 0, &(root_id){OWN_ROOT_ID}, &mapping);

    address_space_map(space, &mapping, module);
    for (uint64_t i = 0; i < count; i++)
        model[first + i] = (struct page){true, module, mapping.file_offset + i * PAGE};
}

/* Makes every module that nothing refers to the least recently used, and so has it closed. */
static void close_idle_modules(struct modules *modules)
{
    for (int i = 0; i < 200; i++) {
        AUTO_FREE char *path = xasprintf("[filler %d]", i);

        module_release(modules_get(modules, 0, &(root_id){0}, &(struct mapping){.path = path}));
    }
    modules_tidy(modules);
}

/* A module that is still open keeps the mark. */
static bool has_mark(struct modules *modules, const char *path, bool set_mark)
{
    struct module *module = modules_get(modules, 0, &(root_id){0}, &(struct mapping){.path = path});
    bool had_mark = module->frames.count;

    if (set_mark)
        map_insert(&module->frames, 1);
    module_release(module);
    return had_mark;
}

TEST(mappings_replace_each_other_as_pages_do_and_hold_their_modules)
{
    SCOPED(roots_free) struct roots roots = {0};
    struct modules *modules = modules_new(&roots, NULL);
    struct random random = {1};

    for (int round = 0; round < 200; round++) {
        struct address_space space = {0}, copy = {0};
        struct page model[PAGES] = {0};
        bool is_mapped = false;

        assert_false(has_mark(modules, "[one]", true));
        for (int step = 0; step < round % 40; step++) {
            map_at_random(&random, modules, &space, model);
            check(&space, model);
        }
        address_space_copy(&copy, &space);
        address_space_free(&space);
        check(&copy, model);

        vector_for_each (region, &copy.regions)
            is_mapped |= region->owner && !strcmp(((struct module *)region->owner)->path, "[one]");
        close_idle_modules(modules);
        assert_int_equal(has_mark(modules, "[one]", false), is_mapped);
        address_space_free(&copy);
        close_idle_modules(modules);
    }
    modules_free(modules);
}

TEST(splitting_one_mapping_does_not_grow_the_list_for_ever)
{
    SCOPED(address_space_free) struct address_space space = {0};

    address_space_map(&space, &(struct mapping){0, 64 * GIB}, NULL);
    for (uint64_t page = 1; page < 200000; page += 2)
        address_space_map(&space, &(struct mapping){page * PAGE, PAGE}, NULL);
    assert_in_range(space.regions.count, 60000, 65536);
}

TEST(a_mapping_that_wraps_around_is_ignored)
{
    SCOPED(address_space_free) struct address_space space = {0};

    address_space_map(&space, &(struct mapping){-(uint64_t)PAGE, 2 * PAGE}, NULL);
    assert_int_equal(space.regions.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_replace_each_other_as_pages_do_and_hold_their_modules),
        cmocka_unit_test(splitting_one_mapping_does_not_grow_the_list_for_ever),
        cmocka_unit_test(a_mapping_that_wraps_around_is_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
