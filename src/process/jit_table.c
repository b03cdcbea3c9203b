#include "process/jit_table.h"

#include <ctype.h>

/* Pages are of 4 KiB, 64 KiB, 1 MiB or 16 MiB. An entry is listed in the smallest of which it fills
 * no more than a few, or else one short line could cost thousands of links. */
#define LEVELS 4
#define PAGE_SHIFT(level) (12 + 4 * (level))
#define MAX_SIZE_AT(level) (UINT64_C(4) << PAGE_SHIFT(level))
#define MAX_CODE_SIZE MAX_SIZE_AT(LEVELS - 1)
#define MAX_NAME_LENGTH 1024
/* About 64 MiB in all. */
#define MAX_LINKS MIB
#define MAX_NAME_BYTES (24 * MIB)
/* How far back a lookup goes among the entries of the pages that hold an address. */
#define MAX_CANDIDATES 4096
/* How many entries are looked at in all, to find the names of code that has moved. */
#define MAX_MOVE_COST (64 * MIB)

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_FLAG_TSC 1
#define JITDUMP_CODE_LOAD 0
#define JITDUMP_CODE_MOVE 1
#define JITDUMP_RECORD_HEADER_SIZE 16
#define JITDUMP_LOAD_FIELDS_SIZE 40

void jit_table_free(struct jit_table *table)
{
    if (table->shared_bytes)
        *table->shared_bytes -= table->bytes;
    table->bytes = 0;
    vector_free(&table->entries);
    vector_free(&table->links);
    map_free(&table->pages);
    string_table_free(&table->names);
}

static void count_bytes(struct jit_table *table)
{
    size_t bytes = table->entries.capacity * sizeof(struct jit_entry) +
                   table->links.capacity * sizeof(struct jit_link) +
                   table->pages.capacity * sizeof(struct map_entry) + table->names.bytes;

    if (table->shared_bytes)
        *table->shared_bytes += bytes - table->bytes;
    table->bytes = bytes;
}

static uint64_t page_key(uint64_t page, int level)
{
    return page * LEVELS + level;
}

static void add_entry(struct jit_table *table, uint64_t start, uint64_t size, int64_t since_ns,
                      const char *name, size_t length)
{
    if (!size || size > MAX_CODE_SIZE || start + size < start || !length || !*name)
        return;

    int level = 0;
    while (size > MAX_SIZE_AT(level))
        level++;

    uint64_t first_page = start >> PAGE_SHIFT(level);
    uint64_t last_page = (start + size - 1) >> PAGE_SHIFT(level);
    if (table->links.count + (last_page - first_page) >= MAX_LINKS ||
        table->names.bytes > MAX_NAME_BYTES ||
        (table->shared_bytes && *table->shared_bytes >= MAX_SHARED_JIT_BYTES)) {
        table->dropped++;
        return;
    }

    for (uint64_t page = first_page; page <= last_page; page++) {
        struct map_entry *head = map_insert(&table->pages, page_key(page, level));

        vector_push(&table->links, (struct jit_link){table->entries.count, head->number});
        head->number = table->links.count;
    }
    uint32_t name_id = string_table_intern(&table->names, name, MIN(length, MAX_NAME_LENGTH));
    vector_push(&table->entries, (struct jit_entry){start, since_ns, size, name_id});
    count_bytes(table);
}

/* Takes the newest entry off the lists that start at `heads`. NULL when they are all empty. */
static const struct jit_entry *take_newest(const struct jit_table *table, uint32_t heads[LEVELS])
{
    uint32_t *newest = heads;

    for (int level = 1; level < LEVELS; level++)
        newest = heads[level] > *newest ? &heads[level] : newest;
    if (!*newest)
        return NULL;

    struct jit_link link = table->links.items[*newest - 1];
    *newest = link.next;
    return &table->entries.items[link.entry];
}

/* Adds to `*cost` the number of entries that it looks at. */
static const char *find_name(const struct jit_table *table, uint64_t address, int64_t time_ns,
                             uint64_t *cost)
{
    const struct jit_entry *best = NULL, *entry;
    uint32_t heads[LEVELS];

    for (int level = 0; level < LEVELS; level++) {
        const struct map_entry *head =
            map_find(&table->pages, page_key(address >> PAGE_SHIFT(level), level));

        heads[level] = head ? head->number : 0;
    }
    for (int tried = 0; tried < MAX_CANDIDATES && (entry = take_newest(table, heads)); tried++) {
        ++*cost;
        if (address - entry->start >= entry->size)
            continue;
        if (!best || entry->since_ns < best->since_ns)
            best = entry;
        if (entry->since_ns <= time_ns)
            break;
    }
    return best ? table->names.strings.items[best->name] : NULL;
}

const char *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time_ns)
{
    return find_name(table, address, time_ns, &(uint64_t){0});
}

static void skip_blanks(struct cursor *in)
{
    while (in->left && isblank(*in->next))
        cursor_skip(in, 1);
}

/* A hex number and the blanks after it. */
static uint64_t read_hex_field(struct cursor *in)
{
    uint64_t value = 0;
    size_t digits = 0;

    if (in->left > 2 && in->next[0] == '0' && tolower(in->next[1]) == 'x')
        cursor_skip(in, 2);
    for (; in->left && isxdigit(*in->next); digits++) {
        int digit = tolower(cursor_u8(in));

        value = value << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (!digits || digits > 16 || !isblank(cursor_u8(in)))
        cursor_fail(in);
    skip_blanks(in);
    return value;
}

static void add_perf_map_line(struct jit_table *table, struct cursor line, int64_t since_ns)
{
    cursor_skip(&line, byte_order_mark_size((struct bytes){line.next, line.left}));
    while (line.left && isspace(line.next[line.left - 1]))
        line.left--;
    skip_blanks(&line);

    uint64_t start = read_hex_field(&line);
    uint64_t size = read_hex_field(&line);
    if (!cursor_failed(&line))
        add_entry(table, start, size, since_ns, (const char *)line.next, line.left);
}

size_t jit_table_add_perf_map(struct jit_table *table, struct bytes text, int64_t since_ns)
{
    struct cursor in = cursor_over(text);

    for (const uint8_t *end; in.left && (end = memchr(in.next, '\n', in.left));)
        add_perf_map_line(table, cursor_take(&in, end - in.next + 1), since_ns);
    return text.size - in.left;
}

static void add_jitdump_record(struct jit_table *table, uint32_t type, int64_t time_ns,
                               struct cursor body)
{
    cursor_skip(&body, 16); /* pid, tid, and an address that is always the same as the next */
    uint64_t address = cursor_u64(&body);

    if (type == JITDUMP_CODE_LOAD) {
        uint64_t size = cursor_u64(&body);

        cursor_skip(&body, 8); /* a serial number */
        add_entry(table, address, size, time_ns, (const char *)body.next, body.left);
    } else if (type == JITDUMP_CODE_MOVE && table->move_cost >= MAX_MOVE_COST) {
        table->dropped++;
    } else if (type == JITDUMP_CODE_MOVE) {
        uint64_t new_address = cursor_u64(&body);
        uint64_t size = cursor_u64(&body);
        const char *name = find_name(table, address, time_ns, &table->move_cost);

        if (name && !cursor_failed(&body))
            add_entry(table, new_address, size, time_ns, name, strlen(name));
    }
}

size_t jit_table_add_jitdump(struct jit_table *table, struct bytes data, bool at_start)
{
    size_t done = 0;

    if (at_start) {
        struct cursor in = cursor_over(data);
        uint32_t magic = cursor_u32(&in);

        cursor_skip(&in, 4); /* version */
        done = cursor_u32(&in);
        cursor_skip(&in, 20); /* machine, padding, pid, time */
        uint64_t flags = cursor_u64(&in);
        if (cursor_failed(&in))
            return 0;
        if (magic != JITDUMP_MAGIC || done < data.size - in.left || (flags & JITDUMP_FLAG_TSC))
            return SIZE_MAX;
    }

    for (;;) {
        struct cursor in = cursor_at(data, done);
        uint32_t type = cursor_u32(&in);
        uint32_t size = cursor_u32(&in);
        int64_t time_ns = (int64_t)cursor_u64(&in);
        if (cursor_failed(&in))
            return done;
        if (size < JITDUMP_RECORD_HEADER_SIZE)
            return SIZE_MAX;

        struct cursor body = cursor_take(&in, MIN(size - JITDUMP_RECORD_HEADER_SIZE,
                                                  JITDUMP_LOAD_FIELDS_SIZE + MAX_NAME_LENGTH));
        if (cursor_failed(&body))
            return done;
        add_jitdump_record(table, type, time_ns, body);
        done += size;
    }
}
