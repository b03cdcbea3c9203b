#include "query/table.h"

#include "base/buffer.h"
#include "query/spelling.h"

#define MAX_LISTED_FUNCTIONS 5
#define MAX_LISTED_NAME 120

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

void table_sort(struct table *table)
{
    vector_sort(&table->rows, compare_rows);
}

void table_free(struct table *table)
{
    vector_free(&table->rows);
}

/* Lists the first few functions whose names `search` finds `text` in, and counts them all. */
static size_t list_functions(const struct table *functions, const char *text,
                             char *(*search)(const char *, const char *), struct buffer *list)
{
    size_t count = 0;

    vector_for_each (row, &functions->rows)
        if (search(row->name, text) && ++count <= MAX_LISTED_FUNCTIONS)
            buffer_printf(list, "%s'%.*s%s'", count > 1 ? ", " : "", MAX_LISTED_NAME, row->name,
                          strlen(row->name) > MAX_LISTED_NAME ? "..." : "");
    if (count > MAX_LISTED_FUNCTIONS)
        buffer_printf(list, " and %zu more", count - MAX_LISTED_FUNCTIONS);
    return count;
}

static struct error *no_single_function(const struct table *functions, const char *text)
{
    SCOPED(buffer_free) struct buffer list = {0};

    size_t count = list_functions(functions, text, strstr, &list);
    if (count)
        return error_with_hint(error_new("'%s' is part of %zu functions' names", text, count),
                               "name one of %s", buffer_text(&list));

    struct error *error = error_new("no sample is in a function named '%s'", text);
    if (list_functions(functions, text, strcasestr, &list))
        return error_with_hint(error, "did you mean %s?", buffer_text(&list));

    struct suggestion suggestion = {.typed = text};
    vector_for_each (row, &functions->rows)
        suggestion_offer(&suggestion, row->name);
    if (suggestion.best)
        return error_with_hint(error, "did you mean '%s'?", suggestion.best);
    return error_with_hint(error, "'perch report -n 0' lists the functions");
}

struct error *table_find_function(const struct table *functions, const char *text,
                                  const struct row **out)
{
    size_t partial = 0;

    vector_for_each (row, &functions->rows) {
        if (!strstr(row->name, text))
            continue;
        *out = row;
        if (strcmp(row->name, text) == 0)
            return NULL;
        partial++;
    }
    return partial == 1 ? NULL : no_single_function(functions, text);
}
