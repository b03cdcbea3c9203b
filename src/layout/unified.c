#include "layout/unified.h"

#include "base/vector.h"

#define CONTEXT 3
/* Past this many changed lines, the rest is replaced whole, which is longer but as right. */
#define MAX_DISTANCE 2048

typedef VECTOR(struct bytes) line_list;

struct row {
    char sign; /* ' ', '-' or '+' */
    struct bytes line;
};
typedef VECTOR(struct row) row_list;

static line_list split_lines(struct bytes text)
{
    line_list lines = {0};

    for (size_t at = 0; at < text.size;) {
        const uint8_t *newline = memchr(text.data + at, '\n', text.size - at);
        size_t end = newline ? (size_t)(newline - text.data) + 1 : text.size;

        vector_push(&lines, (struct bytes){text.data + at, end - at});
        at = end;
    }
    return lines;
}

static bool same_line(struct bytes a, struct bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Myers's table: after `distance` changes, of which `added` add a line, how many old lines have
 * been passed. */
typedef VECTOR(size_t) frontier;

static size_t reach(const frontier *table, size_t distance, size_t added)
{
    return table->items[distance * (distance + 1) / 2 + added];
}

static bool ends_by_adding(const frontier *table, size_t distance, size_t added)
{
    return added == distance ||
           (added && reach(table, distance - 1, added - 1) > reach(table, distance - 1, added));
}

static bool explore(const line_list *old, const line_list *new, frontier *table, size_t *distance,
                    size_t *added)
{
    for (size_t d = 0; d <= MAX_DISTANCE; d++) {
        for (size_t a = 0; a <= d; a++) {
            size_t x = !d                            ? 0
                       : ends_by_adding(table, d, a) ? reach(table, d - 1, a - 1)
                                                     : reach(table, d - 1, a) + 1;
            size_t y = x + a - (d - a);

            while (x < old->count && y < new->count &&same_line(old->items[x], new->items[y]))
                x++, y++;
            vector_push(table, x);
            if (x == old->count && y == new->count) {
                *distance = d;
                *added = a;
                return true;
            }
        }
    }
    return false;
}

/* Last line first. */
static row_list compare_lines(const line_list *old, const line_list *new)
{
    AUTO_FREE frontier table = {0};
    row_list rows = {0};
    size_t x = old->count, y = new->count, distance, added;

    if (!explore(old, new, &table, &distance, &added)) {
        while (y)
            vector_push(&rows, (struct row){'+', new->items[--y]});
        while (x)
            vector_push(&rows, (struct row){'-', old->items[--x]});
        return rows;
    }
    for (; distance; distance--) {
        bool adds = ends_by_adding(&table, distance, added);
        size_t after_change = reach(&table, distance - 1, added - adds) + !adds;

        for (; x > after_change; y--)
            vector_push(&rows, (struct row){' ', old->items[--x]});
        /* NOLINTBEGIN(clang-analyzer-core.NullDereference): a line is added only if there is one */
        if (adds)
            vector_push(&rows, (struct row){'+', new->items[--y]});
        else
            vector_push(&rows, (struct row){'-', old->items[--x]});
        /* NOLINTEND(clang-analyzer-core.NullDereference) */
        added -= adds;
    }
    while (x)
        vector_push(&rows, (struct row){' ', old->items[--x]});
    return rows;
}

/* A name with anything unusual in it is quoted as in C, which patch and git both read. */
static void write_name(struct buffer *out, const char *prefix, const char *path)
{
    bool is_plain = true;

    for (const uint8_t *at = (const uint8_t *)path; *at; at++)
        is_plain &= *at > ' ' && *at < 0x7f && *at != '"' && *at != '\\';
    buffer_printf(out, "%.4s%s%s", prefix, is_plain ? "" : "\"", prefix + 4);
    for (const uint8_t *at = (const uint8_t *)path; *at; at++)
        buffer_printf(out, *at < ' ' || *at >= 0x7f || *at == '"' || *at == '\\' ? "\\%03o" : "%c",
                      *at);
    buffer_append_text(out, is_plain ? "\n" : "\"\n");
}

/* `passed` counts the old and the new lines before the rows. */
static void write_hunk(struct buffer *out, const struct row *rows, size_t count,
                       const size_t passed[2])
{
    size_t old = 0, new = 0;

    for (size_t i = 0; i < count; i++) {
        old += rows[i].sign != '+';
        new += rows[i].sign != '-';
    }
    buffer_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", passed[0] + !!old, old, passed[1] + !!new, new);
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, &rows[i].sign, 1);
        buffer_append(out, rows[i].line.data, rows[i].line.size);
        if (rows[i].line.data[rows[i].line.size - 1] != '\n')
            buffer_append_text(out, "\n\\ No newline at end of file\n");
    }
}

void unified_diff(const char *path, struct bytes before, struct bytes after, struct buffer *out)
{
    AUTO_FREE line_list old = split_lines(before);
    AUTO_FREE line_list new = split_lines(after);
    AUTO_FREE row_list rows = compare_lines(&old, &new);
    size_t passed[2] = {0}, counted = 0;
    bool has_header = false;

    for (size_t i = 0; i < rows.count / 2; i++) {
        struct row row = rows.items[i];

        rows.items[i] = rows.items[rows.count - 1 - i];
        rows.items[rows.count - 1 - i] = row;
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (rows.items[i].sign == ' ')
            continue;

        size_t start = i - MIN(i, CONTEXT);
        for (size_t next = i; next < rows.count && next <= i + 2 * CONTEXT + 1; next++)
            i = rows.items[next].sign == ' ' ? i : next;
        for (; counted < start; counted++) {
            passed[0] += rows.items[counted].sign != '+';
            passed[1] += rows.items[counted].sign != '-';
        }
        if (!has_header) {
            write_name(out, "--- a/", path);
            write_name(out, "+++ b/", path);
            has_header = true;
        }
        write_hunk(out, rows.items + start, MIN(i + 1 + CONTEXT, rows.count) - start, passed);
    }
}
