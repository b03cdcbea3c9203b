#include "binary/dwarf_units.h"

#include <dwarf.h>

#include "base/map.h"
#include "binary/headers.h"

#define MAX_SPLIT_FILES 16384 /* each takes two of the 65,530 mappings that a process may have */

struct slot {
    Dwarf_Off offset; /* of the unit's entry */
    struct dwarf_unit *unit;
    struct binary *split_binary;
    struct dwarf_file *split;
};

struct dwarf_units {
    struct binary *binary, *shared_binary;
    struct dwarf_file *file, *shared;
    enum dwarf_detail detail;
    struct debug_search search;
    VECTOR(char *) directories; /* those of `search` */
    VECTOR(struct slot) slots;
    struct map slot_by_offset;
    struct spans spans; /* to slots */
    bool loaded, scanned;
    uint32_t opened_count, split_count;
};

bool dwarf_add_spans(Dwarf_Die *die, uint64_t split_base, struct spans *spans, uint32_t value)
{
    size_t count = spans->list.count;
    Dwarf_Addr base = 0, start, end;

    if (split_base && !dwarf_hasattr(die, DW_AT_ranges))
        split_base = 0;
    for (ptrdiff_t next = 0; spans->list.count < MAX_SPANS &&
                             (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        spans_add(spans, start + (base ? 0 : split_base), end - start, value, 0);
    return spans->list.count > count;
}

static uint32_t slot_for(struct dwarf_units *units, Dwarf_Off offset)
{
    struct map_entry *entry = map_insert(&units->slot_by_offset, offset);

    if (!entry->number) {
        vector_push(&units->slots, (struct slot){offset});
        entry->number = units->slots.count;
    }
    return entry->number - 1;
}

static void index_listed_units(struct dwarf_units *units)
{
    Dwarf_Aranges *ranges;
    size_t count;

    if (dwarf_getaranges(dwarf_file_handle(units->file), &ranges, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;

        if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &size, &offset) == 0)
            spans_add(&units->spans, start, size, slot_for(units, offset), 0);
    }
    spans_sort(&units->spans);
    spans_link(&units->spans);
}

/* Clang writes no .debug_aranges, and one program can hold the work of several compilers. */
static void index_other_units(struct dwarf_units *units)
{
    Dwarf *dwarf = dwarf_file_handle(units->file);
    size_t header_size;

    for (Dwarf_Off start = 0, next;
         dwarf_nextcu(dwarf, start, &next, &header_size, NULL, NULL, NULL) == 0 && next > start;
         start = next) {
        Dwarf_Off offset = start + header_size;
        Dwarf_Die die;

        if (!map_find(&units->slot_by_offset, offset) && dwarf_offdie(dwarf, offset, &die))
            dwarf_add_spans(&die, 0, &units->spans, slot_for(units, offset));
    }
    spans_sort(&units->spans);
    spans_link(&units->spans);
    units->scanned = true;
}

static void copy_search(struct dwarf_units *units, const struct debug_search *search)
{
    for (const char *const *each = search->directories; each && *each; each++)
        vector_push(&units->directories, xstrdup(*each));
    vector_push(&units->directories, NULL);
    units->search = *search;
    units->search.directories = (const char *const *)units->directories.items;
}

static bool has_debug_section(const struct binary *file, const char *name)
{
    AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);
    const struct headers *headers = binary_headers(file);
    const struct section_header *section =
        headers_find_section(headers, name) ?: headers_find_section(headers, old_name);

    return section && section->bytes.size;
}

struct dwarf_units *dwarf_units_open(struct binary *file, enum dwarf_detail detail,
                                     const struct debug_search *search)
{
    if (!has_debug_section(file, ".debug_info") || !has_debug_section(file, ".debug_line"))
        return NULL;

    struct dwarf_units *units = NEW(struct dwarf_units);
    units->binary = file;
    units->detail = detail;
    units->spans.base = headers_code_start(binary_headers(file));
    copy_search(units, search);
    return units;
}

/* This unpacks the sections, so it waits for a question that nothing else can answer. */
static void load(struct dwarf_units *units)
{
    units->loaded = true;
    units->file = dwarf_file_open(units->binary, units->detail);
    if (!units->file)
        return;

    units->shared_binary = debug_file_find_shared(units->binary, &units->search);
    units->shared =
        units->shared_binary ? dwarf_file_open(units->shared_binary, units->detail) : NULL;
    if (units->shared)
        dwarf_setalt(dwarf_file_handle(units->file), dwarf_file_handle(units->shared));
    index_listed_units(units);
}

void dwarf_units_free(struct dwarf_units *units)
{
    if (!units)
        return;
    vector_for_each (slot, &units->slots) {
        dwarf_file_close(slot->split);
        binary_close(slot->split_binary);
        free(slot->unit);
    }
    vector_for_each (directory, &units->directories)
        free(*directory);
    dwarf_file_close(units->file);
    dwarf_file_close(units->shared);
    binary_close(units->shared_binary);
    vector_free(&units->directories);
    vector_free(&units->slots);
    map_free(&units->slot_by_offset);
    spans_free(&units->spans);
    free(units);
}

/* What a skeleton asks of its .dwo file. */
struct split_request {
    struct slot *slot;
    enum dwarf_detail detail;
    uint64_t unit_id;
    struct bytes addresses, ranges;
};

static bool attach_split_unit(struct binary *binary, void *context)
{
    const struct split_request *request = context;
    AUTO(dwarf_file)
    struct dwarf_file *file =
        dwarf_file_open_split(binary, request->detail, request->addresses, request->ranges);
    Dwarf_Die root;
    uint8_t type;

    for (Dwarf_CU *cu = NULL; file && dwarf_get_units(dwarf_file_handle(file), cu, &cu, NULL, &type,
                                                      &root, NULL) == 0;) {
        uint64_t id;

        if (type == DW_UT_split_compile &&
            dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
            id == request->unit_id) {
            request->slot->unit->root = root;
            request->slot->split = TAKE(file);
            return true;
        }
    }
    return false;
}

/* A section from the offset that an attribute gives, or all of it without one. */
static struct bytes section_from(struct binary *binary, const char *name, Dwarf_Attribute *start)
{
    struct section section = {0};
    Dwarf_Word offset = 0;

    binary_section(binary, name, &section);
    dwarf_formudata(start, &offset);

    struct cursor in = cursor_at(section.bytes, offset);
    return cursor_bytes(&in, in.left);
}

/* libdw would look for the file by itself, but not under a root, and it would block on a FIFO. */
static void open_split_unit(struct dwarf_units *units, struct slot *slot)
{
    struct dwarf_unit *unit = slot->unit;
    Dwarf_Die *die = &unit->skeleton;
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(die, DW_AT_dwo_name, &attribute)
                                            ?: dwarf_attr(die, DW_AT_GNU_dwo_name, &attribute));
    struct split_request request = {slot, units->detail};

    if (!name || units->split_count == MAX_SPLIT_FILES ||
        dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, &request.unit_id, NULL, NULL) != 0)
        return;
    request.addresses = section_from(units->binary, ".debug_addr",
                                     dwarf_attr(die, DW_AT_addr_base, &attribute)
                                         ?: dwarf_attr(die, DW_AT_GNU_addr_base, &attribute));
    request.ranges = section_from(units->binary, ".debug_ranges",
                                  dwarf_attr(die, DW_AT_GNU_ranges_base, &attribute));
    slot->split_binary = debug_file_find_split(units->binary, unit->directory, name, &units->search,
                                               attach_split_unit, &request);
    if (slot->split_binary) {
        dwarf_formaddr(dwarf_attr(die, DW_AT_low_pc, &attribute), &unit->split_base);
        units->split_count++;
    }
}

static void open_unit(struct dwarf_units *units, struct slot *slot)
{
    Dwarf_Attribute attribute;
    Dwarf_Die die;

    if (!dwarf_offdie(dwarf_file_handle(units->file), slot->offset, &die))
        return;
    slot->unit = NEW(struct dwarf_unit);
    *slot->unit = (struct dwarf_unit){
        .skeleton = die,
        .root = die,
        .directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute)),
        .number = units->opened_count++,
    };
    open_split_unit(units, slot);
}

Dwarf *dwarf_units_handle(struct dwarf_units *units)
{
    if (!units->loaded)
        load(units);
    return units->file ? dwarf_file_handle(units->file) : NULL;
}

struct dwarf_unit *dwarf_units_find(struct dwarf_units *units, uint64_t elf_address)
{
    if (!dwarf_units_handle(units))
        return NULL;

    const struct span *span = spans_find(&units->spans, elf_address);
    if (!span && !units->scanned) {
        index_other_units(units);
        span = spans_find(&units->spans, elf_address);
    }
    if (!span)
        return NULL;

    struct slot *slot = &units->slots.items[span->value];
    if (!slot->unit)
        open_unit(units, slot);
    return slot->unit;
}

void dwarf_units_omit_lines(struct dwarf_units *units)
{
    units->detail = DWARF_FUNCTIONS;
}
