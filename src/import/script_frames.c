#include "import/script_frames.h"

#include <inttypes.h>

#include "base/affix.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "import/kernel_module.h"

#define MAX_REMEMBERED_BYTES (16 * MIB)
/* The top of a 64-bit address space, but for x86's page of old system calls. */
#define KERNEL_START 0xffff000000000000
#define VSYSCALL_PAGE 0xffffffffff600

/* Mappings whose names are in brackets, as those of modules are. */
static bool is_special_mapping(const char *path)
{
    static const char *const prefixes[] = {
        "[vdso",     "[vsyscall]", "[heap]",    "[stack", "[anon",
        "[vectors]", "[sigpage]",  "[uprobes]", "[JIT]",  "[guest",
    };

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return false;
}

static struct object find_object(struct catalog *catalog, const struct script_frame *shown)
{
    AUTO_FREE char *path = xstrndup(shown->object.start, text_length(shown->object));
    const char *file = path_base_name(path);
    bool is_high = shown->address >= KERNEL_START && shown->address >> 12 != VSYSCALL_PAGE;

    if (starts_with(path, "[kernel") || starts_with(file, "vmlinux") || (is_high && !*path))
        return (struct object){catalog_add_string(catalog, "[kernel]"), .kind = OBJECT_KERNEL};
    if (starts_with(path, "bpf_") && is_high)
        return (struct object){catalog_add_string(catalog, "[bpf]"), .kind = OBJECT_MODULE};

    AUTO_FREE char *module =
        is_special_mapping(path) ? NULL : kernel_module_name(path, strlen(path));
    if (module)
        return (struct object){catalog_add_string(catalog, module), .kind = OBJECT_MODULE};

    bool is_generated = starts_with(path, "[JIT]") ||
                        (starts_with(file, "perf-") && text_ends_with(shown->object, ".map"));
    return (struct object){catalog_add_string(catalog, path),
                           .kind = is_generated ? OBJECT_JIT : OBJECT_UNKNOWN};
}

static frame_id truncated_root(struct catalog *catalog)
{
    return catalog_stack(catalog, catalog_truncated_root(catalog)).frame;
}

static struct script_step parse_step(struct script_frames *frames, struct text text)
{
    struct catalog *catalog = frames->builder->catalog;
    struct script_frame shown = script_frame_parse(text);
    struct object object = find_object(catalog, &shown);
    bool is_kernel = is_kernel_kind(object.kind);
    AUTO_FREE char *symbol = xstrndup(shown.symbol.start, text_length(shown.symbol));
    struct script_step step = {.shown_address = shown.address, .is_inlined = shown.is_inlined};

    /* perf ends with this where it ran out of stack. */
    if (shown.address == UINT64_MAX)
        return (struct script_step){.id = truncated_root(catalog)};
    frames->name.size = 0;
    if (*symbol)
        function_name(symbol, &frames->name);
    else if (is_kernel || (!object.path && shown.has_symbol))
        buffer_append_text(&frames->name, "[unknown]");
    else
        buffer_printf(&frames->name, "%s+0x%" PRIx64,
                      object.kind == OBJECT_JIT ? "[jit]"
                      : object.path ? path_base_name(catalog_string(catalog, object.path))
                                    : "[unknown]",
                      shown.address);
    if (is_kernel)
        buffer_append_text(&frames->name, KERNEL_SUFFIX);
    frames->builder->info.kernel |= is_kernel;

    /* Where the kernel was loaded is not shown, so its addresses mean nothing. */
    step.frame = (struct frame){is_kernel ? 0 : shown.address, catalog_add_object(catalog, object)};
    step.frame.function = catalog_add_string(catalog, buffer_text(&frames->name));
    step.frame.flags = FRAME_RESOLVED | (*symbol ? 0 : FRAME_UNNAMED);
    step.id = catalog_add_frame(catalog, step.frame);
    step.is_chain = object.kind == OBJECT_JIT && strstr(symbol, "::") && strstr(symbol, "->") &&
                    !strstr(symbol, "operator") && !strchr(symbol, ' ');
    return step;
}

void script_frames_add(struct script_frames *frames, struct text text)
{
    if (frames->steps.count == MAX_STACK_FRAMES) {
        frames->is_too_deep = true;
        return;
    }
    if (frames->lines.bytes > MAX_REMEMBERED_BYTES) {
        string_table_free(&frames->lines);
        frames->known.count = 0;
    }

    uint32_t line = string_table_intern(&frames->lines, text.start, text_length(text));
    if (line == frames->known.count)
        vector_push(&frames->known, parse_step(frames, text));
    vector_push(&frames->steps, frames->known.items[line]);
}

void script_frames_locate(struct script_frames *frames, const struct script_source *source)
{
    struct script_step *step = &frames->steps.items[frames->steps.count - 1];

    if (frames->is_too_deep || !step->frame.function)
        return;
    step->is_inlined |= source->is_inlined;
    step->frame.file =
        builder_string(frames->builder, source->file.start, text_length(source->file));
    step->frame.line = step->frame.file ? source->line : 0;
    step->id = 0;
}

static void add_chain(struct script_frames *frames, struct frame frame)
{
    const char *name = catalog_string(frames->builder->catalog, frame.function);

    for (const char *end; *name; name = end + (*end ? strlen("->") : 0)) {
        end = strstr(name, "->") ?: name + strlen(name);
        frame.function = builder_string(frames->builder, name, end - name);
        vector_push(&frames->path, catalog_add_frame(frames->builder->catalog, frame));
        frame.flags |= FRAME_INLINED;
    }
}

stack_id script_frames_take(struct script_frames *frames)
{
    struct catalog *catalog = frames->builder->catalog;
    const struct script_step *caller = NULL;

    frames->path.count = 0;
    if (frames->is_too_deep)
        vector_push(&frames->path, truncated_root(catalog));
    while (frames->steps.count) {
        struct script_step *step = &frames->steps.items[--frames->steps.count];

        /* perf says the same of a function whose symbol differs from its name in the source. */
        if (step->is_inlined && caller && caller->shown_address == step->shown_address) {
            step->frame.object = caller->frame.object;
            step->frame.flags |= FRAME_INLINED;
            step->id = 0;
        }
        if (step->is_chain)
            add_chain(frames, step->frame);
        else
            vector_push(&frames->path, step->id ?: catalog_add_frame(catalog, step->frame));
        caller = step;
    }
    frames->is_too_deep = false;
    return builder_stack(frames->builder, frames->path.items, frames->path.count);
}

void script_frames_free(struct script_frames *frames)
{
    vector_free(&frames->steps);
    string_table_free(&frames->lines);
    vector_free(&frames->known);
    vector_free(&frames->path);
    buffer_free(&frames->name);
}
