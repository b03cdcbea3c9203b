#include "query/table.h"

#include "base/affix.h"
#include "query/spelling.h"
#include "query/template_arguments.h"

#define MAX_LISTED_FUNCTIONS 5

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

/* Ways for what was typed to fit a name, from the strictest. */
enum fit {
    FITS_WHOLE,
    FITS_PART,
    FITS_WHOLE_OUTLINE, /* an outline is a name without its template arguments */
    FITS_PART_OF_OUTLINE,
    FITS_IGNORING_CASE,
};

typedef VECTOR(const struct row *) row_list;

static bool fits(const char *name, const char *text, enum fit fit)
{
    if (fit == FITS_WHOLE || fit == FITS_WHOLE_OUTLINE)
        return strcmp(name, text) == 0;
    return fit == FITS_IGNORING_CASE ? strcasestr(name, text) : strstr(name, text);
}

static row_list find_rows(const struct table *functions, const char *text, enum fit fit)
{
    SCOPED(buffer_free) struct buffer typed = {0};
    SCOPED(buffer_free) struct buffer outline = {0};
    bool by_outline = fit >= FITS_WHOLE_OUTLINE;
    row_list found = {0};

    if (by_outline) {
        /* Both kinds of ellipsis are three bytes. */
        bool lost_start = starts_with(text, "...") || starts_with(text, "…");
        text = collapse_arguments(&typed, text + (lost_start ? 3 : 0), 0, "");
    }
    vector_for_each (row, &functions->rows)
        if (fits(by_outline ? collapse_arguments(&outline, row->name, 0, "") : row->name, text,
                 fit))
            vector_push(&found, row);
    return found;
}

/* The first few distinct outlines. The caller frees them. */
static char *list_outlines(const row_list *rows, size_t *distinct)
{
    SCOPED(string_table_free) struct string_table seen = {0};
    SCOPED(buffer_free) struct buffer outline = {0};
    struct buffer list = {0};

    vector_for_each (row, rows) {
        const char *text = collapse_arguments(&outline, (*row)->name, 0, "...");
        size_t before = seen.strings.count;

        if (string_table_intern(&seen, text, outline.size) == before &&
            before < MAX_LISTED_FUNCTIONS)
            buffer_printf(&list, "%s'%s'", before ? ", " : "", text);
    }
    *distinct = seen.strings.count;
    if (*distinct > MAX_LISTED_FUNCTIONS)
        buffer_printf(&list, " and %zu more", *distinct - MAX_LISTED_FUNCTIONS);
    return buffer_text(&list);
}

static struct error *ambiguous_function(const char *text, const row_list *rows)
{
    struct error *error = error_new("'%s' fits the names of %zu functions", text, rows->count);
    size_t distinct;
    AUTO_FREE char *list = list_outlines(rows, &distinct);

    if (distinct == 1)
        return error_with_hint(error,
                               "they are instances of %s; 'perch report --wide' shows "
                               "their arguments",
                               list);
    return error_with_hint(error, "name one of %s", list);
}

static struct error *unknown_function(const struct table *functions, const char *text)
{
    struct error *error = error_new("no sample is in a function named '%s'", text);
    AUTO_FREE row_list near = find_rows(functions, text, FITS_IGNORING_CASE);
    struct suggestion suggestion = {.typed = text};
    size_t distinct;

    if (near.count) {
        AUTO_FREE char *list = list_outlines(&near, &distinct);
        return error_with_hint(error, "did you mean %s?", list);
    }
    vector_for_each (row, &functions->rows)
        suggestion_offer(&suggestion, row->name);
    if (suggestion.best)
        return error_with_hint(error, "did you mean '%s'?", suggestion.best);
    return error_with_hint(error, "'perch report -n 0' lists the functions");
}

struct error *table_find_function(const struct table *functions, const char *text,
                                  const struct row **out)
{
    AUTO(error) struct error *ambiguity = NULL;

    for (enum fit fit = FITS_WHOLE; fit < FITS_IGNORING_CASE; fit++) {
        AUTO_FREE row_list rows = find_rows(functions, text, fit);

        if (rows.count == 1) {
            *out = rows.items[0];
            return NULL;
        }
        if (rows.count) {
            error_free(ambiguity);
            ambiguity = ambiguous_function(text, &rows);
        }
    }
    return TAKE(ambiguity) ?: unknown_function(functions, text);
}
