#include "terminal/tree_view.h"

#include "terminal/human.h"
#include "terminal/page.h"
#include "terminal/text.h"

#define NAME_START (2 * SHARE_COLUMNS + 3)
#define FORK_COLUMNS 3
#define MIN_NAME_COLUMNS 32
/* A chain longer than this keeps only CHAIN_END frames at each end. */
#define MAX_CHAIN 24
#define CHAIN_END 8

struct view {
    struct page page;
    uint64_t whole;
    VECTOR(bool) forks;        /* on the way to this node: whether more branches follow */
    VECTOR(size_t) fork_count; /* by depth: how many forks lie above that node's children */
};

static void view_free(struct view *view)
{
    vector_free(&view->forks);
    vector_free(&view->fork_count);
}

static bool is_branch(const struct call_node *node)
{
    return !node->is_first || !node->is_last;
}

static void enter(struct view *view, const struct call_node *node)
{
    vector_extend_to(&view->fork_count, node->depth + 1);
    view->forks.count = node->depth ? view->fork_count.items[node->depth - 1] : 0;
    if (is_branch(node))
        vector_push(&view->forks, !node->is_last);
    view->fork_count.items[node->depth] = view->forks.count;
}

/* When there are more forks than room, the outermost give way to their number. */
static void print_forks(struct view *view, bool starts_branch)
{
    struct page *page = &view->page;
    size_t count = view->forks.count, first = 0;

    page_tab(page, NAME_START);
    size_t room = page_room(page) - MIN(page_room(page), MIN_NAME_COLUMNS);
    size_t fitting = MAX(room / FORK_COLUMNS, 3);
    if (count > fitting) {
        first = count - (fitting - 2);
        page_print(page, STYLE_DIM, "+%zu", first);
        page_tab(page, NAME_START + 2 * FORK_COLUMNS);
    }
    for (size_t i = first; i < count; i++) {
        bool more = view->forks.items[i];
        size_t end = page->column + FORK_COLUMNS;

        if (starts_branch && i == count - 1)
            page_print(page, STYLE_DIM, "%s",
                       more ? page_glyph(page, "├─", "|-") : page_glyph(page, "└─", "`-"));
        else if (more)
            page_print(page, STYLE_DIM, "%s", page_glyph(page, "│", "|"));
        page_tab(page, end);
    }
}

static void print_node(struct view *view, const struct call_node *node)
{
    struct page *page = &view->page;
    const char *mark = node->recursive ? " (recursive)" : node->inlined ? " (inlined)" : "";

    page_share(page, is_branch(node) || !node->depth ? STYLE_BOLD : STYLE_DIM, node->total,
               view->whole);
    page_space(page, 1);
    page_share(page, STYLE_PLAIN, node->self, view->whole);
    print_forks(view, is_branch(node));
    page_fit(page, STYLE_PLAIN, node->name, SIZE_MAX, KEEP_FUNCTION);
    if (strlen(mark) <= page_room(page))
        page_print(page, STYLE_DIM, "%s", mark);
    page_end_line(page);
}

/* How many nodes from `start` on are only children that keep under 1% of its weight between them.
 */
static size_t chain_length(const struct call_tree *tree, size_t start)
{
    const struct call_node *nodes = tree->nodes.items;
    size_t end = start + 1;

    while (end < tree->nodes.count && !is_branch(&nodes[end]) &&
           nodes[start].total - nodes[end].total <= nodes[start].total / 100)
        end++;
    return end - start;
}

static void print_chain(struct view *view, const struct call_node *nodes, size_t length)
{
    struct page *page = &view->page;
    bool abridged = length > MAX_CHAIN && !page->terminal->wide;

    for (size_t i = 0; i < length; i++) {
        enter(view, &nodes[i]);
        if (!abridged || i < CHAIN_END || i >= length - CHAIN_END) {
            print_node(view, &nodes[i]);
        } else if (i == CHAIN_END) {
            print_forks(view, false);
            page_print(page, STYLE_DIM, "%s %s more frames", page_ellipsis(page),
                       human_count(length - 2 * CHAIN_END).text);
            page_end_line(page);
        }
    }
}

void print_tree(const struct terminal *terminal, const struct call_tree *tree,
                const struct event_info *event, const char *title)
{
    SCOPED(view_free) struct view view = {.page = {terminal}, .whole = event->weight};
    struct page *page = &view.page;

    if (!tree->nodes.count && !tree->pruned)
        return;
    page_print(page, STYLE_DIM, "%*s %*s  %s", SHARE_COLUMNS, "Total", SHARE_COLUMNS, "Self",
               title);
    page_end_line(page);
    for (size_t start = 0; start < tree->nodes.count;) {
        size_t length = chain_length(tree, start);

        print_chain(&view, &tree->nodes.items[start], length);
        start += length;
    }
    if (tree->pruned) {
        page_tab(page, NAME_START);
        page_print(page, STYLE_DIM, "%s lighter branches are left out (-n 0 shows all)",
                   page_ellipsis(page));
        page_end_line(page);
    }
}
