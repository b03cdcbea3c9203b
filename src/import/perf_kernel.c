#include "import/perf_kernel.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/affix.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "binary/headers.h"
#include "import/kernel_module.h"
#include "process/kallsyms.h"
#include "process/kernel_frames.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define MAX_MODULES 8192
#define MAX_KALLSYMS_BYTES (128 * MIB)

struct loaded_module {
    uint64_t start, size;
    object_id object;
};

struct perf_kernel {
    const struct perf_origin *origin;
    struct catalog *catalog;
    uint64_t text; /* where _text was; 0 if that was hidden */
    char build_id[BINARY_ID_SIZE];
    VECTOR(struct loaded_module) modules;
    struct jit_table generated; /* BPF programs and trampolines */

    bool has_looked;
    bool is_described; /* the running kernel is asked, and `kallsyms` has only its start */
    struct kallsyms kallsyms;
    struct buffer description;
    struct buffer running_modules;
    struct binary *vmlinux;
    struct symbols *symbols;
    uint64_t vmlinux_text;

    struct map known; /* by address and is_return; to an index into `frames`, plus one */
    VECTOR(struct named_kernel_frame) frames;
    struct buffer name;
};

struct perf_kernel *perf_kernel_new(const struct perf_origin *origin, struct catalog *catalog)
{
    struct perf_kernel *kernel = NEW(struct perf_kernel);

    kernel->origin = origin;
    kernel->catalog = catalog;
    return kernel;
}

static void forget_frames(struct perf_kernel *kernel)
{
    map_free(&kernel->known);
    vector_free(&kernel->frames);
}

void perf_kernel_free(struct perf_kernel *kernel)
{
    forget_frames(kernel);
    vector_free(&kernel->modules);
    jit_table_free(&kernel->generated);
    kallsyms_free(&kernel->kallsyms);
    buffer_free(&kernel->running_modules);
    auto_symbols(&kernel->symbols);
    auto_binary(&kernel->vmlinux);
    buffer_free(&kernel->description);
    buffer_free(&kernel->name);
    free(kernel);
}

static object_id add_object(struct perf_kernel *kernel, const char *path, const char *build_id,
                            enum object_kind kind)
{
    struct object object = {catalog_add_string(kernel->catalog, path), .kind = kind};

    object.build_id = catalog_add_string(kernel->catalog, build_id ?: "");
    return catalog_add_object(kernel->catalog, object);
}

void perf_kernel_map(struct perf_kernel *kernel, const struct perf_entry *entry)
{
    const struct mapping *mapping = &entry->mapping;

    forget_frames(kernel);
    if (entry->type == PERF_RECORD_KSYMBOL) {
        AUTO_FREE char *line =
            xasprintf("%" PRIx64 " %" PRIx64 " %s\n", mapping->start, mapping->size, mapping->path);

        jit_table_add_perf_map(&kernel->generated, text_bytes(line), 0);
    } else if (starts_with(mapping->path, KERNEL_PATH)) {
        /* The path ends in a symbol at the start of the text, whose address is the offset. */
        kernel->text = mapping->file_offset;
        if (entry->build_id.size)
            binary_format_id(entry->build_id, kernel->build_id);
    } else if (kernel->modules.count < MAX_MODULES) {
        AUTO_FREE char *name = kernel_module_name(mapping->path, strlen(mapping->path));
        const char *build_id = perf_header_build_id(kernel->origin->header, mapping->path);

        if (name)
            vector_push(&kernel->modules,
                        (struct loaded_module){mapping->start, mapping->size,
                                               add_object(kernel, name, build_id, OBJECT_MODULE)});
    }
}

static bool load_running(struct perf_kernel *kernel)
{
    const char *own_id = catalog_string(kernel->catalog, kernel_build_id(kernel->catalog));
    struct kernel_describer describer = kernel->origin->describer;
    struct kernel_symbol symbol;

    if (*kernel->build_id ? strcmp(kernel->build_id, own_id) != 0
                          : !perf_origin_is_here(kernel->origin))
        return false;
    kallsyms_load(&kernel->kallsyms, KALLSYMS_START);

    /* Without a build id, only the same address shows that it was not rebuilt in between. */
    uint64_t text = kernel->kallsyms.text_start;
    if (!text || (!*kernel->build_id && text != kernel->text)) {
        kallsyms_free(&kernel->kallsyms);
        return false;
    }
    kernel->is_described =
        describer.describe && kernel_describer_find(describer, text, &kernel->description, &symbol);
    if (!kernel->is_described) {
        kallsyms_free(&kernel->kallsyms);
        kallsyms_load(&kernel->kallsyms, KALLSYMS_ALL);
    }
    error_free(file_read("/proc/modules", MIB, &kernel->running_modules));
    return true;
}

static bool load_copy(struct perf_kernel *kernel, const char *cache)
{
    const char *id = kernel->build_id;
    AUTO_FREE char *path = xasprintf("%s/.build-id/%.2s/%s/kallsyms", cache, id, id + 2);
    SCOPED(buffer_free) struct buffer text = {0};

    if (!succeeded(file_read(path, MAX_KALLSYMS_BYTES, &text)))
        return false;
    kallsyms_add_lines(&kernel->kallsyms, buffer_bytes(&text));
    kallsyms_sort(&kernel->kallsyms);
    return kernel->kallsyms.entries.count;
}

static void load_vmlinux(struct perf_kernel *kernel)
{
    const struct debug_search *search = kernel->origin->search;
    const char *release = kernel->origin->header->release ?: "";
    AUTO_FREE char *path = xasprintf("/lib/modules/%s/build/vmlinux", release);

    kernel->vmlinux = debug_file_find(kernel->build_id, NULL, search);
    if (!kernel->vmlinux &&
        !succeeded(binary_find(path, kernel->build_id, search, &kernel->vmlinux)))
        return;
    kernel->symbols = symbols_load(kernel->vmlinux, NULL);

    /* arm64 puts a header before the text, and x86 has code at lower addresses. */
    const struct headers *headers = binary_headers(kernel->vmlinux);
    const struct section_header *text = headers_find_section(headers, ".head.text");
    if (!text || headers->machine == EM_X86_64)
        text = headers_find_section(headers, ".text");
    kernel->vmlinux_text = text ? text->elf_address : 0;
}

static void load_symbols(struct perf_kernel *kernel)
{
    const char *recorded_id = perf_header_build_id(kernel->origin->header, KERNEL_PATH);
    AUTO_FREE char *own_cache = xasprintf("%s/.debug", getenv("HOME") ?: "");

    kernel->has_looked = true;
    if (recorded_id && !*kernel->build_id)
        snprintf(kernel->build_id, sizeof(kernel->build_id), "%s", recorded_id);
    if (!kernel->text || load_running(kernel) || !*kernel->build_id)
        return;
    for (const char *const *cache = kernel->origin->search->directories; cache && *cache; cache++)
        if (load_copy(kernel, *cache))
            return;
    if (!load_copy(kernel, own_cache))
        load_vmlinux(kernel);
}

bool perf_kernel_lacks_names(const struct perf_kernel *kernel)
{
    return kernel->has_looked && !kernel->kallsyms.entries.count && !kernel->symbols;
}

static bool find_listed(struct perf_kernel *kernel, uint64_t address, struct kernel_symbol *out)
{
    return kernel->is_described ? kernel_describer_find(kernel->origin->describer, address,
                                                        &kernel->description, out)
                                : kallsyms_find(&kernel->kallsyms, address, out);
}

/* The kernel is at another address after each boot, but in one piece. */
static const char *find_in_text(struct perf_kernel *kernel, uint64_t address)
{
    uint64_t offset = address - kernel->text;
    struct kernel_symbol listed;
    struct symbol symbol;

    if (kernel->symbols && symbols_find(kernel->symbols, kernel->vmlinux_text + offset, &symbol))
        return symbol.name;
    if (find_listed(kernel, kernel->kallsyms.text_start + offset, &listed) && !*listed.module)
        return listed.name;
    return NULL;
}

/* A module is named only if the running kernel has it at the same address. */
static const char *find_in_module(struct perf_kernel *kernel, const struct loaded_module *module,
                                  uint64_t address)
{
    struct catalog *catalog = kernel->catalog;
    const char *path = catalog_string(catalog, catalog_object(catalog, module->object).path);
    AUTO_FREE char *start = xasprintf(" 0x%016" PRIx64, module->start);
    struct kernel_symbol symbol;

    if (kernel->kallsyms.text_start != kernel->text ||
        !strstr(buffer_text(&kernel->running_modules), start) ||
        !find_listed(kernel, address, &symbol))
        return NULL;

    AUTO_FREE char *bracketed = xasprintf("[%s]", symbol.module);
    return strcmp(bracketed, path) == 0 ? symbol.name : NULL;
}

/* Sets the frame's object and address. */
static const char *find_function(struct perf_kernel *kernel, uint64_t address, bool is_return,
                                 struct frame *frame)
{
    const char *generated = jit_table_find(&kernel->generated, address - is_return, 0);

    if (generated) {
        frame->object = add_object(kernel, "[bpf]", NULL, OBJECT_MODULE);
        return generated;
    }
    vector_for_each (module, &kernel->modules)
        if (address - is_return - module->start < module->size) {
            frame->object = module->object;
            frame->address = address - module->start;
            return find_in_module(kernel, module, address - is_return);
        }
    frame->object = add_object(kernel, "[kernel]", kernel->build_id, OBJECT_KERNEL);
    frame->address = kernel->text && address >= kernel->text ? address - kernel->text : 0;
    return find_in_text(kernel, address - is_return);
}

static struct named_kernel_frame name_address(struct perf_kernel *kernel, uint64_t address,
                                              bool is_return)
{
    struct frame frame = {.flags = is_return ? FRAME_RETURN : 0};

    if (!kernel->has_looked)
        load_symbols(kernel);

    const char *found = find_function(kernel, address, is_return, &frame);
    const char *function = function_name(found ?: "[unknown]", &kernel->name);
    struct named_kernel_frame named = {
        .ends_user_stack = kernel_function_ends_user_stack(function),
        .is_interrupt_entry = kernel_function_is_interrupt_entry(function),
    };

    buffer_append_text(&kernel->name, KERNEL_SUFFIX);
    frame.function = catalog_add_string(kernel->catalog, buffer_text(&kernel->name));
    frame.flags |= found ? 0 : FRAME_UNNAMED;
    named.frame = catalog_add_frame(kernel->catalog, frame);
    return named;
}

struct named_kernel_frame perf_kernel_name(struct perf_kernel *kernel, uint64_t address,
                                           bool is_return)
{
    struct map_entry *known = map_insert(&kernel->known, address << 1 | is_return);

    if (unlikely(!known->number)) {
        vector_push(&kernel->frames, name_address(kernel, address, is_return));
        known->number = kernel->frames.count;
    }
    return kernel->frames.items[known->number - 1];
}
