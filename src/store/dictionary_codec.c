#include "store/dictionary_codec.h"

#include <inttypes.h>
#include <xxhash.h>

/* No further string is added to a chunk that has this much text. */
#define TEXT_BYTES_PER_CHUNK (128 * KIB)
#define MAX_FIELDS 7

/* One column of a table: ids of entries in `target`, or else numbers up to `max`. */
struct field {
    size_t offset, size;
    enum dictionary_table target;
    uint64_t max;
};

struct layout {
    size_t table_offset; /* in struct catalog */
    size_t record_size;
    struct field fields[MAX_FIELDS + 1]; /* up to one of size 0 */
};

#define MEMBER(type, name) offsetof(struct type, name), sizeof(((struct type *)NULL)->name)
#define TABLE(type) offsetof(struct catalog, type##s), sizeof(struct type)

/* Strings and stacks, which are most of the bytes, have encodings of their own. */
static const struct layout layouts[TABLE_COUNT] = {
    [TABLE_OBJECTS] = {TABLE(object),
                       {
                           {MEMBER(object, path), .target = TABLE_STRINGS},
                           {MEMBER(object, build_id), .target = TABLE_STRINGS},
                           {MEMBER(object, kind), .max = OBJECT_JIT},
                       }},
    [TABLE_FRAMES] = {TABLE(frame),
                      {
                          {MEMBER(frame, address), .max = UINT64_MAX},
                          {MEMBER(frame, object), .target = TABLE_OBJECTS},
                          {MEMBER(frame, function), .target = TABLE_STRINGS},
                          {MEMBER(frame, file), .target = TABLE_STRINGS},
                          {MEMBER(frame, line), .max = UINT32_MAX},
                          {MEMBER(frame, flags), .max = 2 * FRAME_INLINED - 1},
                      }},
    [TABLE_STACKS] = {TABLE(stack)},
    [TABLE_LABELS] = {TABLE(label),
                      {
                          {MEMBER(label, next), .target = TABLE_LABELS},
                          {MEMBER(label, key), .target = TABLE_STRINGS},
                          {MEMBER(label, value), .target = TABLE_STRINGS},
                      }},
    [TABLE_TASKS] = {TABLE(task),
                     {
                         {MEMBER(task, pid), .max = UINT32_MAX},
                         {MEMBER(task, tid), .max = UINT32_MAX},
                         {MEMBER(task, comm), .target = TABLE_STRINGS},
                         {MEMBER(task, process), .target = TABLE_STRINGS},
                         {MEMBER(task, cgroup), .target = TABLE_STRINGS},
                         {MEMBER(task, host), .target = TABLE_STRINGS},
                         {MEMBER(task, labels), .target = TABLE_LABELS},
                     }},
};

static struct record_table *records_of(const struct catalog *catalog, enum dictionary_table table)
{
    return (struct record_table *)((const char *)catalog + layouts[table].table_offset);
}

static uint32_t entry_count(const struct catalog *catalog, enum dictionary_table table)
{
    return table == TABLE_STRINGS ? catalog->strings.strings.count
                                  : records_of(catalog, table)->count;
}

/* Zeroed room for `count` more records. They bypass the table's index, which a reader never uses
 * and which would be most of the cost of decoding. */
static void *make_room(struct catalog *catalog, enum dictionary_table table, uint32_t count)
{
    struct record_table *records = records_of(catalog, table);
    size_t size = layouts[table].record_size;
    /* A power of two, so that most calls find that there is room already. */
    size_t capacity = (size_t)2 << (63 - __builtin_clzll((uint64_t)records->count + count));

    records->records = xreallocarray(records->records, capacity, size);
    return memset((char *)records->records + records->count * size, 0, count * size);
}

/* How many of the `available` strings from `first` on go into one chunk. */
static uint32_t strings_that_fit(const struct catalog *catalog, string_id first, uint32_t available)
{
    uint32_t count = 0;

    for (size_t bytes = 0; count < available && bytes < TEXT_BYTES_PER_CHUNK; count++)
        bytes += strlen(catalog_string(catalog, first + count)) + 1;
    return count;
}

static void encode_strings(const struct catalog *catalog, string_id first, uint32_t count,
                           struct chunk_body *out)
{
    for (string_id id = first; id < first + count; id++) {
        const char *text = catalog_string(catalog, id);
        size_t length = strlen(text);

        buffer_append(&out->bytes, text, MIN(length, MAX_STORED_STRING_BYTES));
        /* The hash keeps two strings distinct that differ only past the cut. */
        if (length > MAX_STORED_STRING_BYTES)
            buffer_printf(&out->bytes, "...%016" PRIx64, (uint64_t)XXH3_64bits(text, length));
        buffer_append(&out->bytes, "", 1);
    }
}

static void decode_strings(struct cursor *in, struct catalog *catalog, uint32_t count)
{
    for (uint32_t i = 0; i < count && !cursor_failed(in); i++)
        catalog_add_string(catalog, cursor_string(in));
}

/* A new stack adds a chain of nodes, each the child of the one before. Only where a chain is
 * attached needs saying. Frames are varints rather than planes, so that zstd sees a sequence of
 * calls that recurs under another parent as one match. */
static void encode_stacks(const struct catalog *catalog, stack_id first, uint32_t count,
                          uint64_t *values, struct chunk_body *out)
{
    size_t chains = 0;

    for (stack_id id = first; id < first + count; id++) {
        if (id == first || catalog_stack(catalog, id).parent != id - 1)
            values[chains++] = 0;
        values[chains - 1]++;
    }
    buffer_append_uleb(&out->bytes, chains);
    column_encode(out, values, chains);

    for (size_t chain = 0, id = first; chain < chains; chain++) {
        uint64_t length = values[chain];

        values[chain] = catalog_stack(catalog, id).parent;
        id += length;
    }
    column_encode(out, values, chains);

    for (stack_id id = first; id < first + count; id++)
        buffer_append_uleb(&out->bytes, catalog_stack(catalog, id).frame);
}

static void decode_stacks(struct cursor *in, struct catalog *catalog, uint32_t count)
{
    uint64_t chains = cursor_uleb(in);

    if (chains > count) {
        cursor_fail(in);
        return;
    }

    AUTO_FREE uint64_t *lengths = xcalloc(chains, sizeof(*lengths));
    AUTO_FREE uint64_t *parents = xcalloc(chains, sizeof(*parents));
    column_decode(in, lengths, chains);
    column_decode(in, parents, chains);

    struct stack *stacks = make_room(catalog, TABLE_STACKS, count);
    uint32_t added = 0;
    for (size_t chain = 0; chain < chains; chain++) {
        uint64_t parent = parents[chain];

        for (uint64_t i = 0; i < lengths[chain]; i++) {
            uint64_t frame = cursor_uleb(in);

            if (added == count || parent >= catalog->stacks.count || frame >= catalog->frames.count)
                cursor_fail(in);
            if (cursor_failed(in))
                return;
            stacks[added++] = (struct stack){parent, frame};
            catalog->branch_count += parent + 1 != catalog->stacks.count; /* for catalog_bytes() */
            parent = catalog->stacks.count++;
        }
    }
}

static void encode_records(const struct catalog *catalog, enum dictionary_table table,
                           uint32_t first, uint32_t count, uint64_t *values, struct chunk_body *out)
{
    size_t size = layouts[table].record_size;
    const char *records = (const char *)records_of(catalog, table)->records + first * size;

    for (const struct field *field = layouts[table].fields; field->size; field++) {
        for (size_t i = 0; i < count; i++) {
            values[i] = 0;
            memcpy(&values[i], records + i * size + field->offset, field->size);
        }
        if (field->max)
            column_encode(out, values, count);
        else
            column_encode_ids(out, values, count);
    }
}

static void decode_records(struct cursor *in, struct catalog *catalog, enum dictionary_table table,
                           uint32_t count)
{
    size_t size = layouts[table].record_size;
    char *records = make_room(catalog, table, count);
    AUTO_FREE uint64_t *values = xcalloc(count, sizeof(*values));

    for (const struct field *field = layouts[table].fields; field->size; field++) {
        if (field->max)
            column_decode(in, values, count);
        else
            column_decode_ids(in, values, count, UINT32_MAX);

        for (size_t i = 0; i < count; i++) {
            /* A label may refer to one earlier in this same chunk. */
            uint64_t max =
                field->max
                    ?: entry_count(catalog, field->target) - 1 + (field->target == table ? i : 0);

            if (values[i] > max)
                cursor_fail(in);
            memcpy(records + i * size + field->offset, &values[i], field->size);
        }
    }
    records_of(catalog, table)->count += count;
}

bool dictionary_encode(const struct catalog *catalog, struct dictionary_position *position,
                       struct chunk_body *out)
{
    uint32_t counts[TABLE_COUNT] = {0}, largest = 0;

    /* Stop at the first table that does not fit, since the later ones may refer to its rest. */
    for (enum dictionary_table table = 0; table < TABLE_COUNT; table++) {
        uint32_t first = position->last_id[table] + 1;
        uint32_t waiting = entry_count(catalog, table) - first;

        counts[table] = MIN(waiting, MAX_COLUMN_VALUES);
        if (table == TABLE_STRINGS)
            counts[table] = strings_that_fit(catalog, first, counts[table]);
        largest = MAX(largest, counts[table]);
        if (counts[table] < waiting)
            break;
    }
    if (!largest)
        return false;

    AUTO_FREE uint64_t *values = xcalloc(largest, sizeof(*values));
    for (enum dictionary_table table = 0; table < TABLE_COUNT; table++) {
        uint32_t first = position->last_id[table] + 1;

        buffer_append_uleb(&out->bytes, counts[table]);
        if (table == TABLE_STRINGS)
            encode_strings(catalog, first, counts[table], out);
        else if (table == TABLE_STACKS)
            encode_stacks(catalog, first, counts[table], values, out);
        else
            encode_records(catalog, table, first, counts[table], values, out);
        chunk_body_break(out);
        position->last_id[table] += counts[table];
    }
    return true;
}

struct error *dictionary_decode(struct bytes body, struct catalog *catalog, struct depths *depths)
{
    static const char *const names[] = {"strings", "objects", "frames",
                                        "stacks",  "labels",  "tasks"};
    struct cursor in = cursor_over(body);

    for (enum dictionary_table table = 0; table < TABLE_COUNT; table++) {
        uint64_t count = cursor_uleb(&in);
        uint64_t expected = entry_count(catalog, table) + count;

        if (count > MAX_COLUMN_VALUES)
            cursor_fail(&in);
        else if (table == TABLE_STRINGS)
            decode_strings(&in, catalog, count);
        else if (table == TABLE_STACKS)
            decode_stacks(&in, catalog, count);
        else
            decode_records(&in, catalog, table, count);
        /* A duplicate string is taken as the earlier one, which would shift every later id. */
        if (cursor_failed(&in) || entry_count(catalog, table) != expected)
            return error_new("its %s are malformed", names[table]);
    }
    if (in.left)
        return error_new("it has bytes after its last table");
    return depths_update(depths, catalog);
}
