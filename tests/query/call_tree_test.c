#include <inttypes.h>

#include "query/call_tree.h"
#include "query/memory_source.h"

typedef struct call_tree tree_maker(const struct stack_weights *, string_id, struct tree_limits);

/* A dot for each level, then "name total/self|"; a '*' marks recursion, and a '~' pruning. */
static char *tree_of(struct memory_source *source, tree_maker *make, const char *function,
                     struct tree_limits limits)
{
    AUTO(query) struct query *query = query_over(&source->source, NULL);
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    struct buffer text = {0};

    assert_ok(stack_weights_collect(query, NEED_NAMES, &weights));
    SCOPED(call_tree_free)
    struct call_tree tree = make(&weights, catalog_add_string(weights.catalog, function), limits);
    vector_for_each (node, &tree.nodes)
        buffer_printf(&text, "%.*s%s%s %" PRIu64 "/%" PRIu64 "|", (int)node->depth, "........",
                      node->name, node->recursive ? "*" : "", node->total, node->self);
    buffer_append_text(&text, tree.pruned ? "~" : "");
    return buffer_text(&text);
}

static struct memory_source *program(void)
{
    struct memory_source *source = memory_source_new("cpu");

    ADD(source, "main;a;leaf", 20);
    ADD(source, "main;b;b;b;leaf", 40);
    ADD(source, "main;b", 30);
    ADD(source, "thread;leaf;sub", 9);
    ADD(source, "thread;rare", 1);
    return source;
}

TEST(the_tree_is_heaviest_first_with_recursion_folded)
{
    AUTO(memory_source) struct memory_source *source = program();

    assert_text(tree_of(source, call_tree_of_callees, "", WHOLE_TREE),
                "main 90/0|.b* 70/30|..leaf 40/40|.a 20/0|..leaf 20/20|"
                "thread 10/0|.leaf 9/0|..sub 9/9|.rare 1/1|");
    assert_text(tree_of(source, call_tree_of_callees, "leaf", WHOLE_TREE), "leaf 69/60|.sub 9/9|");
}

TEST(limits_keep_the_heaviest_nodes_with_their_parents)
{
    AUTO(memory_source) struct memory_source *source = program();

    assert_text(tree_of(source, call_tree_of_callees, "", (struct tree_limits){0.3, SIZE_MAX}),
                "main 90/0|.b* 70/30|..leaf 40/40|~");
    assert_text(tree_of(source, call_tree_of_callees, "", (struct tree_limits){0, 4}),
                "main 90/0|.b* 70/30|..leaf 40/40|.a 20/0|~");
}

TEST(callers_add_up_to_the_function)
{
    AUTO(memory_source) struct memory_source *source = program();

    assert_text(tree_of(source, call_tree_of_callers, "leaf", WHOLE_TREE),
                "leaf 69/60|.b* 40/40|..main 40/40|.a 20/20|..main 20/20|.thread 9/0|");
    assert_text(tree_of(source, call_tree_of_callers, "b", WHOLE_TREE), "b* 70/30|.main 70/30|");
    assert_text(tree_of(source, call_tree_of_callers, "leaf", (struct tree_limits){0.5, SIZE_MAX}),
                "leaf 69/60|.b* 40/40|..main 40/40|~");
}

TEST(mutual_recursion_gives_a_sample_to_its_innermost_call)
{
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");

    ADD(source, "main;even;odd;even", 5);
    ADD(source, "main;even;odd", 2);
    assert_text(tree_of(source, call_tree_of_callers, "even", WHOLE_TREE),
                "even 7/5|.odd 5/5|..even 5/5|...main 5/5|.main 2/0|");
}

/* With a sample at each level, anything quadratic would take hours, and recursion would crash. */
TEST(copes_with_a_very_deep_stack)
{
    enum {
        DEPTH = 200000
    };
    AUTO(memory_source) struct memory_source *source = memory_source_new("cpu");
    struct catalog *catalog = source->catalog;
    stack_id stack = 0;

    for (int i = 0; i < DEPTH; i++) {
        struct frame frame = {.function = catalog_add_string(catalog, i % 2 ? "odd" : "even")};

        stack = catalog_add_stack(catalog, stack, catalog_add_frame(catalog, frame));
        ADD(source, .stack_id = stack);
    }

    AUTO(query) struct query *query = query_over(&source->source, NULL);
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    assert_ok(stack_weights_collect(query, NEED_NAMES, &weights));

    SCOPED(call_tree_free) struct call_tree down = call_tree_of_callees(&weights, 0, WHOLE_TREE);
    require(down.nodes.count == DEPTH);
    assert_int_equal(down.nodes.items[0].total, DEPTH);

    SCOPED(call_tree_free)
    struct call_tree up =
        call_tree_of_callers(&weights, catalog_add_string(weights.catalog, "odd"), WHOLE_TREE);
    assert_int_equal(up.nodes.count, MAX_CALLER_DEPTH + 1);
    assert_true(up.pruned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tree_is_heaviest_first_with_recursion_folded),
        cmocka_unit_test(limits_keep_the_heaviest_nodes_with_their_parents),
        cmocka_unit_test(callers_add_up_to_the_function),
        cmocka_unit_test(mutual_recursion_gives_a_sample_to_its_innermost_call),
        cmocka_unit_test(copes_with_a_very_deep_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
