#include "export/firefox_tables.h"

#include "base/file.h"

/* For an index, an address or a line that there is none of. */
#define NONE UINT32_MAX
#define RESOURCE_LIBRARY 1

/* An array of `number`, which is an expression of `i`, with the JSON `none` for NONE. */
#define OPTIONAL_COLUMN(json, key, count, none, number) \
    do {                                                \
        stream_begin_array(json, key);                  \
        for (size_t i = 0; i < (count); i++)            \
            put_optional(json, number, none);           \
        stream_end_array(json);                         \
    } while (0)

/* Each is also a native symbol, of the same index. */
struct function {
    uint32_t name, resource, library;
};

/* What a function's frames have shown of it. */
struct firefox_place {
    uint32_t file, lowest_address;
};

struct frame_row {
    uint32_t function, symbol, inline_depth, address, line, category;
};

struct stack_row {
    uint32_t prefix, frame;
};

struct resource {
    uint32_t library, name;
};

void firefox_tables_free(struct firefox_tables *tables)
{
    record_table_free(&tables->strings);
    record_table_free(&tables->resources);
    record_table_free(&tables->functions);
    record_table_free(&tables->frames);
    record_table_free(&tables->stacks);
    vector_free(&tables->places);
    map_free(&tables->stack_of);
    vector_free(&tables->path);
}

uint32_t firefox_add_string(struct firefox_tables *tables, string_id string)
{
    return record_table_intern(&tables->strings, &string, sizeof(string));
}

static uint32_t add_function(struct firefox_tables *tables, struct frame frame)
{
    struct catalog *catalog = query_catalog(tables->query);
    string_id name = frame.function ?: catalog_add_string(catalog, UNKNOWN_NAME);
    struct function function = {.name = firefox_add_string(tables, name), .resource = NONE};

    function.library = record_table_intern(tables->libraries, &frame.object, sizeof(frame.object));
    if (frame.object) {
        const char *path = catalog_string(catalog, catalog_object(catalog, frame.object).path);
        struct resource resource = {
            function.library,
            firefox_add_string(tables, catalog_add_string(catalog, path_base_name(path))),
        };

        function.resource = record_table_intern(&tables->resources, &resource, sizeof(resource));
    }

    uint32_t index = record_table_intern(&tables->functions, &function, sizeof(function));
    if (index == tables->places.count)
        vector_push(&tables->places, (struct firefox_place){NONE, NONE});
    return index;
}

static enum firefox_category category_of(const struct catalog *catalog, struct frame frame)
{
    uint32_t kind = catalog_object(catalog, frame.object).kind;

    if (frame.flags & FRAME_TRUNCATED)
        return CATEGORY_OTHER;
    if (is_kernel_kind(kind))
        return CATEGORY_KERNEL;
    return kind == OBJECT_JIT ? CATEGORY_JIT : CATEGORY_USER;
}

/* `prefix` is the stack that it goes on. */
static uint32_t add_frame(struct firefox_tables *tables, uint32_t prefix, struct frame frame)
{
    uint64_t address = frame_lookup_address(frame);
    uint32_t file = frame.file ? firefox_add_string(tables, frame.file) : NONE;
    struct frame_row row = {
        .function = add_function(tables, frame),
        .address = frame.object && address <= INT32_MAX ? address : NONE,
        .category = category_of(query_catalog(tables->query), frame),
    };
    struct firefox_place *place = &tables->places.items[row.function];

    row.symbol = row.function;
    if ((frame.flags & FRAME_INLINED) && prefix != NONE) {
        const struct stack_row *stacks = tables->stacks.records;
        const struct frame_row *frames = tables->frames.records;

        row.symbol = frames[stacks[prefix].frame].symbol;
        row.inline_depth = frames[stacks[prefix].frame].inline_depth + 1;
    } else {
        place->lowest_address = MIN(place->lowest_address, row.address);
    }
    /* Only a function has a file, so a line in any other would be shown in the wrong one. */
    place->file = place->file == NONE ? file : place->file;
    row.line = frame.line && file == place->file ? frame.line : NONE;
    return record_table_intern(&tables->frames, &row, sizeof(row));
}

uint32_t firefox_add_stack(struct firefox_tables *tables, stack_id stack)
{
    const struct catalog *catalog = query_catalog(tables->query);
    const struct map_entry *known = NULL;

    for (stack = resolver_resolve(query_resolver(tables->query), stack) ?: stack;
         stack && !(known = map_find(&tables->stack_of, stack));
         stack = catalog_stack(catalog, stack).parent)
        vector_push(&tables->path, stack);

    uint32_t index = known ? known->number : NONE;
    while (tables->path.count) {
        stack = tables->path.items[--tables->path.count];

        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, stack).frame);
        struct stack_row row = {index, add_frame(tables, index, frame)};
        index = record_table_intern(&tables->stacks, &row, sizeof(row));
        map_insert(&tables->stack_of, stack)->number = index;
    }
    return index;
}

static void put_optional(struct json_stream *json, uint32_t number, const char *none)
{
    if (number == NONE)
        stream_literal(json, NULL, none);
    else
        stream_number(json, NULL, number);
}

void firefox_put_constant(struct json_stream *json, const char *key, size_t count,
                          const char *literal)
{
    OPTIONAL_COLUMN(json, key, count, literal, NONE);
}

static void put_stacks(const struct firefox_tables *tables, struct json_stream *json)
{
    const struct stack_row *rows = tables->stacks.records;
    size_t count = tables->stacks.count;

    stream_begin_object(json, "stackTable");
    stream_number(json, "length", count);
    OPTIONAL_COLUMN(json, "prefix", count, "null", rows[i].prefix);
    STREAM_COLUMN(json, "frame", count, rows[i].frame);
    stream_end_object(json);
}

static void put_frames(const struct firefox_tables *tables, struct json_stream *json)
{
    const struct frame_row *rows = tables->frames.records;
    size_t count = tables->frames.count;

    stream_begin_object(json, "frameTable");
    stream_number(json, "length", count);
    STREAM_COLUMN(json, "func", count, rows[i].function);
    STREAM_COLUMN(json, "nativeSymbol", count, rows[i].symbol);
    STREAM_COLUMN(json, "inlineDepth", count, rows[i].inline_depth);
    OPTIONAL_COLUMN(json, "address", count, "-1", rows[i].address);
    OPTIONAL_COLUMN(json, "line", count, "null", rows[i].line);
    STREAM_COLUMN(json, "category", count, rows[i].category);
    firefox_put_constant(json, "subcategory", count, "0");
    firefox_put_constant(json, "column", count, "null");
    firefox_put_constant(json, "innerWindowID", count, "0");
    stream_end_object(json);
}

static void put_functions(const struct firefox_tables *tables, struct json_stream *json)
{
    const struct function *rows = tables->functions.records;
    const struct firefox_place *places = tables->places.items;
    size_t count = tables->functions.count;

    stream_begin_object(json, "funcTable");
    stream_number(json, "length", count);
    STREAM_COLUMN(json, "name", count, rows[i].name);
    OPTIONAL_COLUMN(json, "resource", count, "-1", rows[i].resource);
    OPTIONAL_COLUMN(json, "fileName", count, "null", places[i].file);
    firefox_put_constant(json, "lineNumber", count, "null");
    firefox_put_constant(json, "columnNumber", count, "null");
    firefox_put_constant(json, "isJS", count, "false");
    firefox_put_constant(json, "relevantForJS", count, "false");
    stream_end_object(json);

    stream_begin_object(json, "nativeSymbols");
    stream_number(json, "length", count);
    STREAM_COLUMN(json, "name", count, rows[i].name);
    STREAM_COLUMN(json, "libIndex", count, rows[i].library);
    OPTIONAL_COLUMN(json, "address", count, "0", places[i].lowest_address);
    firefox_put_constant(json, "functionSize", count, "null");
    stream_end_object(json);
}

static void put_resources(const struct firefox_tables *tables, struct json_stream *json)
{
    const struct resource *rows = tables->resources.records;
    size_t count = tables->resources.count;

    stream_begin_object(json, "resourceTable");
    stream_number(json, "length", count);
    STREAM_COLUMN(json, "lib", count, rows[i].library);
    STREAM_COLUMN(json, "name", count, rows[i].name);
    STREAM_COLUMN(json, "type", count, RESOURCE_LIBRARY);
    firefox_put_constant(json, "host", count, "null");
    stream_end_object(json);
}

void firefox_put_tables(struct firefox_tables *tables, struct json_stream *json)
{
    const string_id *strings = tables->strings.records;

    put_stacks(tables, json);
    put_frames(tables, json);
    put_functions(tables, json);
    put_resources(tables, json);
    stream_begin_array(json, "stringArray");
    for (size_t i = 0; i < tables->strings.count; i++)
        stream_text(json, NULL, catalog_string(query_catalog(tables->query), strings[i]));
    stream_end_array(json);
}
