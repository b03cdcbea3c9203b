/* The layouts are those of runtime.pcHeader, runtime._func and runtime.inlinedCall. */
#include "binary/go_table.h"

#include "binary/go_module.h"
#include "binary/headers.h"

/* A format is named after the release that introduced it. */
enum format {
    GO_1_16,
    GO_1_18,
    GO_1_20,
};

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PCDATA_INLINED_CALL = 2,
    FUNCDATA_INLINED_CALLS = 3,
    TEXT_FIELD_OFFSET = 24,
};

#define MAX_SCANNED_SIZE GIB
#define MAX_RUNS (1 << 20) /* in the table of one function */

struct go_table {
    const struct binary *binary;
    enum format format;
    uint64_t elf_address;
    uint64_t text;
    unsigned instruction_unit;
    uint64_t function_count;
    struct bytes names, unit_files, file_names, runs, functions;
    bool module_sought;
    struct go_module module;
};

struct function {
    uint64_t entry;
    uint64_t next_entry;
    uint32_t name;
    uint32_t frame_sizes, files, lines; /* offsets in `runs` */
    uint32_t first_file;                /* of its unit, in `unit_files` */
    uint8_t flags;
    struct bytes pcdata, funcdata;
};

static struct bytes read_part(struct cursor *header, struct bytes table)
{
    struct cursor part = cursor_at(table, cursor_u64(header));

    if (!part.left)
        cursor_fail(header);
    return cursor_bytes(&part, part.left);
}

/* The index has an entry and an offset for each function, and then the end of the last. */
static uint64_t index_word(const struct go_table *table, uint64_t position)
{
    size_t size = table->format == GO_1_16 ? sizeof(uint64_t) : sizeof(uint32_t);
    struct cursor in = cursor_at(table->functions, position * size);

    return table->format == GO_1_16 ? cursor_u64(&in) : cursor_u32(&in);
}

static bool read_header(struct section section, struct go_table *table)
{
    static const uint32_t magics[] = {0xfffffffa, 0xfffffff0, 0xfffffff1};
    struct cursor in = cursor_over(section.bytes);
    uint32_t magic = cursor_u32(&in);

    for (table->format = GO_1_16; magics[table->format] != magic; table->format++) {
        if (table->format == GO_1_20)
            return false;
    }
    uint16_t padding = cursor_u16(&in);
    table->instruction_unit = cursor_u8(&in);
    if (padding || !table->instruction_unit || cursor_u8(&in) != sizeof(uint64_t))
        return false;

    table->elf_address = section.elf_address;
    table->function_count = cursor_u64(&in);
    cursor_skip(&in, (table->format == GO_1_16 ? 1 : 2) * sizeof(uint64_t));
    table->names = read_part(&in, section.bytes);
    table->unit_files = read_part(&in, section.bytes);
    table->file_names = read_part(&in, section.bytes);
    table->runs = read_part(&in, section.bytes);
    table->functions = read_part(&in, section.bytes);
    return !cursor_failed(&in) && table->function_count &&
           table->function_count < table->functions.size / 8;
}

static bool find_header(struct binary *binary, struct go_table *table)
{
    struct section section;

    if (binary_section(binary, ".gopclntab", &section) ||
        binary_section(binary, ".data.rel.ro.gopclntab", &section))
        return read_header(section, table);

    /* The system's linker merges the table of a position-independent program into other data. */
    if (!headers_find_section(binary_headers(binary), ".go.buildinfo") ||
        !binary_section(binary, ".data.rel.ro", &section))
        return false;
    for (size_t offset = 0; offset < MIN(section.bytes.size, MAX_SCANNED_SIZE); offset += 8) {
        struct section rest = {{section.bytes.data + offset, section.bytes.size - offset},
                               section.elf_address + offset};

        if (read_header(rest, table))
            return true;
    }
    return false;
}

static const struct go_module *module_of(struct go_table *table)
{
    if (!table->module_sought && table->format != GO_1_16)
        go_module_find(table->binary, table->elf_address, table->format == GO_1_20, &table->module);
    table->module_sought = true;
    return &table->module;
}

struct go_table *go_table_open(struct binary *binary)
{
    struct go_table table = {binary};

    if (!find_header(binary, &table))
        return NULL;
    if (table.format != GO_1_16) {
        /* Since Go 1.26 the header leaves this field zero. */
        table.text =
            go_pointer_at(binary, table.elf_address + TEXT_FIELD_OFFSET) ?: module_of(&table)->text;
        if (!table.text)
            return NULL;
    }
    return xmemdup(&table, sizeof(table));
}

void go_table_free(struct go_table *table)
{
    free(table);
}

static bool read_function(const struct go_table *table, uint64_t index, struct function *out)
{
    struct cursor in = cursor_at(table->functions, index_word(table, 2 * index + 1));

    out->entry = table->text + index_word(table, 2 * index);
    out->next_entry = table->text + index_word(table, 2 * index + 2);
    cursor_skip(&in, table->format == GO_1_16 ? 8 : 4); /* the entry again */
    out->name = cursor_u32(&in);
    cursor_skip(&in, 8); /* arguments and deferred calls */
    out->frame_sizes = cursor_u32(&in);
    out->files = cursor_u32(&in);
    out->lines = cursor_u32(&in);
    uint64_t pcdata_count = cursor_u32(&in);
    out->first_file = cursor_u32(&in);
    cursor_skip(&in, table->format == GO_1_20 ? 5 : 1); /* the first line, and the kind */
    out->flags = cursor_u8(&in);
    cursor_skip(&in, 1);
    uint64_t funcdata_count = cursor_u8(&in);
    out->pcdata = cursor_bytes(&in, pcdata_count * sizeof(uint32_t));
    out->funcdata = cursor_bytes(&in, funcdata_count * sizeof(uint32_t));
    return !cursor_failed(&in);
}

static bool find_function(const struct go_table *table, uint64_t elf_address, struct function *out)
{
    uint64_t low = 0;

    for (uint64_t high = table->function_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;

        if (table->text + index_word(table, 2 * middle) <= elf_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && read_function(table, low - 1, out) && out->entry <= elf_address &&
           elf_address < out->next_entry;
}

/* A value that holds up to `end`. Values are stored as runs: a change, then a length of code. */
struct run {
    uint64_t end;
    int32_t value;
};

/* The run that covers the address, or else the last one. */
static struct run run_at(const struct go_table *table, const struct function *function,
                         uint32_t offset, uint64_t elf_address)
{
    struct cursor in = cursor_at(table->runs, offset);
    struct run run = {function->entry, -1};

    for (int count = 0; offset && run.end <= elf_address && count < MAX_RUNS; count++) {
        uint32_t change = cursor_zigzag(&in);
        uint64_t length = cursor_uleb(&in);

        if ((count && !change) || cursor_failed(&in))
            break;
        run.value = (int32_t)(run.value + change);
        run.end += length * table->instruction_unit;
    }
    return run;
}

/* Negative if there is none. */
static int32_t value_at(const struct go_table *table, const struct function *function,
                        uint32_t offset, uint64_t elf_address)
{
    struct run run = run_at(table, function, offset, elf_address);

    return elf_address < run.end ? run.value : -1;
}

static const char *string_at(struct bytes strings, uint64_t offset)
{
    return offset < strings.size ? (const char *)strings.data + offset : "";
}

bool go_table_function(const struct go_table *table, uint64_t elf_address, struct go_function *out)
{
    struct function function;

    if (!find_function(table, elf_address, &function))
        return false;

    /* Padding, or C code that the table leaves out, can lie before the next function. */
    uint64_t end = function.next_entry;
    if (function.frame_sizes) {
        struct run last = run_at(table, &function, function.frame_sizes, end - 1);

        end = MIN(end, last.end);
    }

    const char *name = string_at(table->names, function.name);
    *out = (struct go_function){
        .name = name,
        .elf_address = function.entry,
        .size = end - function.entry,
        .outermost = function.flags & FLAG_TOP_FRAME,
        .switches_stack = function.flags & FLAG_WRITES_SP,
    };
    if (table->format == GO_1_16) /* the flags came with Go 1.17 */
        out->outermost |= strcmp(name, "runtime.goexit") == 0 ||
                          strcmp(name, "runtime.mstart") == 0 ||
                          strcmp(name, "runtime.rt0_go") == 0;
    return elf_address < end;
}

bool go_table_frame_size(const struct go_table *table, uint64_t elf_address, uint32_t *out)
{
    struct function function;

    if (!find_function(table, elf_address, &function))
        return false;

    int32_t size = value_at(table, &function, function.frame_sizes, elf_address);
    *out = size;
    return size >= 0;
}

static uint32_t word_at(struct bytes words, uint64_t index, uint32_t fallback)
{
    struct cursor in = cursor_at(words, index * sizeof(uint32_t));
    uint32_t word = cursor_u32(&in);

    return cursor_failed(&in) ? fallback : word;
}

static struct go_location location_at(const struct go_table *table, const struct function *function,
                                      uint32_t name, uint64_t elf_address)
{
    int32_t file = value_at(table, function, function->files, elf_address);
    int32_t line = value_at(table, function, function->lines, elf_address);
    uint32_t file_name =
        file < 0 ? UINT32_MAX
                 : word_at(table->unit_files, (uint64_t)function->first_file + file, UINT32_MAX);

    return (struct go_location){string_at(table->names, name),
                                string_at(table->file_names, file_name), MAX(line, 0)};
}

struct inlined_call {
    uint32_t name;
    uint64_t call_site; /* an address whose location is that of the call */
};

/* The module's layout changes without notice, so what it leads to must prove to make sense. */
static bool read_inlined_call(struct go_table *table, const struct function *function,
                              uint32_t index, struct inlined_call *out)
{
    uint32_t offset = word_at(function->funcdata, FUNCDATA_INLINED_CALLS, UINT32_MAX);
    uint64_t base = module_of(table)->function_data;

    if (!base || offset == UINT32_MAX)
        return false;

    struct bytes calls = binary_bytes_at(table->binary, base + offset);
    uint64_t name_word = table->format == GO_1_20 ? 4ULL * index + 1 : 5ULL * index + 3;
    out->name = word_at(calls, name_word, UINT32_MAX);
    out->call_site = function->entry + word_at(calls, name_word + 1, UINT32_MAX);
    return out->call_site < function->next_entry && out->name < table->names.size &&
           (out->name == 0 || table->names.data[out->name - 1] == '\0');
}

size_t go_table_locations(struct go_table *table, uint64_t elf_address, struct go_location *out,
                          size_t capacity)
{
    struct function function;
    size_t count = 0;

    if (!capacity || !find_function(table, elf_address, &function) ||
        value_at(table, &function, function.lines, elf_address) < 0)
        return 0;

    uint32_t call_indexes = word_at(function.pcdata, PCDATA_INLINED_CALL, 0);
    for (uint64_t place = elf_address; count < capacity;) {
        int32_t index = value_at(table, &function, call_indexes, place);
        struct inlined_call call;

        if (index < 0) {
            out[count] = location_at(table, &function, function.name, place);
            return count + 1;
        }
        if (!read_inlined_call(table, &function, index, &call))
            break;
        out[count++] = location_at(table, &function, call.name, place);
        place = call.call_site;
    }
    out[0] = location_at(table, &function, function.name, elf_address);
    return 1;
}
