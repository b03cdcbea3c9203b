#include "process/kallsyms.h"

#include <fcntl.h>

#include "base/affix.h"

/* The file gives no sizes, so a function reaches to the next symbol. Outside the kernel's own text
 * the next may be far off, with code in between that has none. */
#define MAX_OUTSIDE_FUNCTION_SIZE (32 * KIB)
#define MAX_NAME_BYTES (64 * MIB)
#define READ_SIZE (64 * KIB)

static bool equals(struct bytes text, const char *literal)
{
    return text.size == strlen(literal) && memcmp(text.data, literal, text.size) == 0;
}

static uint64_t read_address(struct cursor *line)
{
    struct bytes digits = cursor_bytes(line, 16);
    uint64_t address = 0;

    for (size_t i = 0; i < digits.size; i++)
        address = address << 4 | ((digits.data[i] & 0xf) + 9 * (digits.data[i] >> 6));
    return address;
}

/* What is left of the line is "[MODULE]", or nothing. */
static uint32_t read_module(struct kallsyms *table, struct cursor line)
{
    if (!table->module_names.strings.count)
        string_table_intern(&table->module_names, "", 0);
    if (line.left < 3 || table->module_names.strings.count > UINT16_MAX)
        return 0;
    return string_table_intern(&table->module_names, (const char *)line.next + 1, line.left - 2);
}

/* "ADDRESS TYPE NAME", then perhaps a tab and the module. */
static void add_line(struct kallsyms *table, struct cursor line)
{
    uint64_t address = read_address(&line);
    struct bytes spaced_type = cursor_bytes(&line, 3);
    if (!address || !line.left || table->names.size > MAX_NAME_BYTES)
        return;

    const uint8_t *tab = memchr(line.next, '\t', line.left);
    struct bytes name = cursor_bytes(&line, tab ? (size_t)(tab - line.next) : line.left);
    if (bytes_start_with(name, "__pfx_") || bytes_start_with(name, "__cfi_") || !name.size)
        return; /* the padding before a function */
    cursor_skip(&line, 1);

    uint8_t type = spaced_type.data[1];
    bool is_code = (type | 0x20) == 't' || (type | 0x20) == 'w';
    struct kallsyms_entry entry = {address, .module = read_module(table, line), .rank = UINT16_MAX};

    if (!entry.module && (equals(name, "_etext") || equals(name, "_einittext"))) {
        table->text_end = table->text_end ?: address;
    } else if (is_code) {
        if (!entry.module && !table->text_start)
            table->text_start = address;
        /* Linker marks such as __sched_text_start share an address with a function. */
        entry.rank = (memmem(name.data, name.size, "text", 4) ? 4 : 0) +
                     (name.data[0] == '_' ? 2 : 0) + (type == 'T' ? 0 : 1);
        if (!table->names.size)
            buffer_append(&table->names, "", 1);
        entry.name = table->names.size;
        buffer_append(&table->names, name.data, name.size);
        buffer_append(&table->names, "", 1);
    } else if (!entry.module) {
        return;
    }
    vector_push(&table->entries, entry);
}

size_t kallsyms_add_lines(struct kallsyms *table, struct bytes text)
{
    struct cursor in = cursor_over(text);

    for (const uint8_t *end; in.left && (end = memchr(in.next, '\n', in.left));) {
        add_line(table, cursor_take(&in, end - in.next));
        cursor_skip(&in, 1);
    }
    return text.size - in.left;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct kallsyms_entry *a = left, *b = right;

    return COMPARE(a->address, b->address);
}

void kallsyms_sort(struct kallsyms *table)
{
    struct kallsyms_entry *entries = table->entries.items;
    size_t count = table->entries.count, sorted = 0, kept = 0;

    /* The kernel's own symbols come first and in order, and often below all the others. */
    while (sorted < count && !entries[sorted].module &&
           (!sorted || entries[sorted - 1].address <= entries[sorted].address))
        sorted++;
    if (sorted < count) {
        qsort(entries + sorted, count - sorted, sizeof(*entries), compare_addresses);
        if (sorted && entries[sorted].address < entries[sorted - 1].address)
            qsort(entries, count, sizeof(*entries), compare_addresses);
    }

    for (size_t i = 0; i < count; i++) {
        if (!kept || entries[kept - 1].address != entries[i].address)
            entries[kept++] = entries[i];
        else if (entries[i].rank < entries[kept - 1].rank)
            entries[kept - 1] = entries[i];
    }
    table->entries.count = kept;
}

void kallsyms_load(struct kallsyms *table, enum kallsyms_extent extent)
{
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    SCOPED(buffer_free) struct buffer text = {0};

    for (ssize_t size; (size = read(fd, buffer_reserve(&text, READ_SIZE), READ_SIZE)) > 0;) {
        text.size += size;

        size_t done = kallsyms_add_lines(table, buffer_bytes(&text));
        text.size -= done;
        memmove(text.data, text.data + done, text.size);
        if (extent == KALLSYMS_START && table->text_start)
            break;
    }
    kallsyms_sort(table);
}

void kallsyms_free(struct kallsyms *table)
{
    vector_free(&table->entries);
    buffer_free(&table->names);
    string_table_free(&table->module_names);
    table->text_start = table->text_end = 0;
}

bool kallsyms_is_core(const struct kallsyms *table, uint64_t address)
{
    return address >= table->text_start && address < table->text_end;
}

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_symbol *out)
{
    const struct kallsyms_entry *entry = table->entries.items;

    if (!table->entries.count)
        return false;
    for (size_t count = table->entries.count; count > 1; count -= count / 2)
        if (entry[count / 2].address <= address)
            entry += count / 2;
    if (entry->address > address || !entry->name)
        return false;
    if (!kallsyms_is_core(table, address) && address - entry->address >= MAX_OUTSIDE_FUNCTION_SIZE)
        return false;

    *out = (struct kernel_symbol){
        .name = (const char *)table->names.data + entry->name,
        .module = table->module_names.strings.items[entry->module],
    };
    return true;
}
