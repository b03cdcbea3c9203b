#include "process/kernel_frames.h"

#include <xxhash.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/map.h"
#include "binary/binary.h"
#include "binary/demangle.h"
#include "binary/headers.h"
#include "clock/anchor.h"
#include "process/kallsyms.h"

#define KERNEL_NOTES "/sys/kernel/notes"
#define MODULE_CHECK_INTERVAL_NS (100 * NS_PER_MS)

/* Remembered with each frame id, above its 32 bits. */
#define ENDS_USER_STACK ((uint64_t)1 << 32)
#define IS_INTERRUPT_ENTRY ((uint64_t)1 << 33)

struct kernel_frames {
    struct kernel_describer describer;
    struct kallsyms symbols; /* with a describer, only the first few */
    struct buffer description;
    uint64_t module_list_hash;
    int64_t modules_checked_ns;
    struct map known;   /* by address, shifted over a bit for FRAME_RETURN */
    struct map objects; /* by the hash of their name */
    struct buffer name;
};

/* Of the modules' names and addresses; the use counts between them change all the time. */
static uint64_t hash_module_list(void)
{
    SCOPED(buffer_free) struct buffer list = {0};
    uint64_t hash = 0;
    char *position;

    error_free(file_read("/proc/modules", MIB, &list));
    for (char *line = strtok_r(buffer_text(&list), "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        const char *address = strstr(line, " 0x") ?: "";

        hash = XXH3_64bits_withSeed(line, strcspn(line, " "), hash);
        hash = XXH3_64bits_withSeed(address, strlen(address), hash);
    }
    return hash;
}

struct kernel_frames *kernel_frames_new(struct kernel_describer describer)
{
    struct kernel_frames *kernel = NEW(struct kernel_frames);

    kernel->module_list_hash = hash_module_list();
    kernel->describer = describer;
    kallsyms_load(&kernel->symbols, describer.describe ? KALLSYMS_START : KALLSYMS_ALL);
    return kernel;
}

void kernel_frames_forget_ids(struct kernel_frames *kernel)
{
    map_free(&kernel->known);
    map_for_each (object, &kernel->objects)
        free(object->pointer);
    map_free(&kernel->objects);
}

void kernel_frames_free(struct kernel_frames *kernel)
{
    if (!kernel)
        return;
    kernel_frames_forget_ids(kernel);
    kallsyms_free(&kernel->symbols);
    buffer_free(&kernel->description);
    buffer_free(&kernel->name);
    free(kernel);
}

bool kernel_frames_have_names(const struct kernel_frames *kernel)
{
    return kernel->describer.describe || kernel->symbols.entries.count > 0;
}

static void reload_if_modules_changed(struct kernel_frames *kernel)
{
    int64_t now_ns = monotonic_now_ns();
    if (now_ns - kernel->modules_checked_ns < MODULE_CHECK_INTERVAL_NS)
        return;
    kernel->modules_checked_ns = now_ns;

    uint64_t hash = hash_module_list();
    if (hash == kernel->module_list_hash)
        return;
    kernel->module_list_hash = hash;
    kernel_frames_forget_ids(kernel);
    if (!kernel->describer.describe) {
        kallsyms_free(&kernel->symbols);
        kallsyms_load(&kernel->symbols, KALLSYMS_ALL);
    }
}

/* Where a module's code starts, or 0 if that is hidden or it is no module, as "bpf" is not. */
static uint64_t find_module_base(const char *module)
{
    AUTO_FREE char *path = xasprintf("/sys/module/%s/sections/.text", module);
    SCOPED(buffer_free) struct buffer text = {0};

    error_free(file_read(path, KIB, &text));
    return strtoull(buffer_text(&text), NULL, 16);
}

bool kernel_describer_find(struct kernel_describer describer, uint64_t address,
                           struct buffer *scratch, struct kernel_symbol *out)
{
    scratch->size = 0;
    buffer_append_text(scratch, describer.describe(describer.context, address));

    char *rest = buffer_text(scratch);
    out->name = strsep(&rest, "+");
    if (!rest)
        return false; /* it is only the address again */
    strsep(&rest, "[");
    out->module = rest ? strsep(&rest, "] ") : "";
    return true;
}

static bool find_symbol(struct kernel_frames *kernel, uint64_t address, struct kernel_symbol *out)
{
    return kernel->describer.describe
               ? kernel_describer_find(kernel->describer, address, &kernel->description, out)
               : kallsyms_find(&kernel->symbols, address, out);
}

static string_id read_build_id(struct catalog *catalog, const char *notes_path)
{
    SCOPED(buffer_free) struct buffer notes = {0};
    char hex[BINARY_ID_SIZE];

    error_free(file_read(notes_path, MIB, &notes));
    binary_format_id(build_id_among(buffer_bytes(&notes), 4), hex);
    return catalog_add_string(catalog, hex);
}

string_id kernel_build_id(struct catalog *catalog)
{
    return read_build_id(catalog, KERNEL_NOTES);
}

/* Remembered for each module, and for the kernel itself. */
struct kernel_object {
    object_id id;
    uint64_t base;
};

static struct kernel_object find_object(struct kernel_frames *kernel, struct catalog *catalog,
                                        const char *module)
{
    struct map_entry *known = map_insert(&kernel->objects, XXH3_64bits(module, strlen(module)));
    if (known->pointer)
        return *(struct kernel_object *)known->pointer;

    AUTO_FREE char *path = xasprintf("[%s]", *module ? module : "kernel");
    AUTO_FREE char *notes = *module ? xasprintf("/sys/module/%s/notes/.note.gnu.build-id", module)
                                    : xstrdup(KERNEL_NOTES);
    struct object object = {.kind = *module ? OBJECT_MODULE : OBJECT_KERNEL};
    object.path = catalog_add_string(catalog, path);
    object.build_id = read_build_id(catalog, notes);

    struct kernel_object found = {
        catalog_add_object(catalog, object),
        *module ? find_module_base(module) : kernel->symbols.text_start,
    };
    known->pointer = xmemdup(&found, sizeof(found));
    return found;
}

bool kernel_function_ends_user_stack(const char *function)
{
    static const char *const without_user_stack[] = {
        "do_exit", "bprm_execve", "load_elf_binary", "ret_from_fork", "ret_from_fork_asm",
    };

    for (size_t i = 0; i < ARRAY_SIZE(without_user_stack); i++)
        if (strcmp(function, without_user_stack[i]) == 0)
            return true;
    return false;
}

bool kernel_function_is_interrupt_entry(const char *function)
{
    return starts_with(function, "asm_");
}

static uint64_t traits_of(const char *function)
{
    return (kernel_function_ends_user_stack(function) ? ENDS_USER_STACK : 0) |
           (kernel_function_is_interrupt_entry(function) ? IS_INTERRUPT_ENTRY : 0);
}

static uint64_t name_address(struct kernel_frames *kernel, struct catalog *catalog,
                             uint64_t address, bool is_return)
{
    struct frame frame = {.flags = is_return ? FRAME_RETURN : 0};
    struct kernel_symbol symbol;
    uint64_t traits = 0;

    /* A bare address would give the kernel's layout away to whoever reads the profile. */
    if (find_symbol(kernel, address - is_return, &symbol)) {
        struct kernel_object object = find_object(kernel, catalog, symbol.module);

        traits = traits_of(function_name(symbol.name, &kernel->name));
        frame.object = object.id;
        frame.address = object.base ? address - object.base : 0;
    } else {
        kernel->name.size = 0;
        buffer_append_text(&kernel->name, "[unknown]");
        frame.object = find_object(kernel, catalog, "").id;
        frame.flags = FRAME_UNNAMED;
    }
    buffer_append_text(&kernel->name, KERNEL_SUFFIX);
    frame.function = catalog_add_string(catalog, buffer_text(&kernel->name));
    return catalog_add_frame(catalog, frame) | traits;
}

bool kernel_frames_name(struct kernel_frames *kernel, struct catalog *catalog,
                        const uint64_t *addresses, size_t count, frame_id *out)
{
    uint64_t all_traits = 0;
    bool is_return = false;

    for (size_t i = 0; i < count; i++) {
        uint64_t key = addresses[i] << 1 | is_return;
        const struct map_entry *known = map_find(&kernel->known, key);
        uint64_t named = known ? known->number : 0;

        if (unlikely(!known)) {
            if (!kallsyms_is_core(&kernel->symbols, addresses[i]))
                reload_if_modules_changed(kernel);
            named = name_address(kernel, catalog, addresses[i], is_return);
            map_insert(&kernel->known, key)->number = named;
        }
        out[i] = (frame_id)named;
        all_traits |= named;
        is_return = !(named & IS_INTERRUPT_ENTRY);
    }
    return all_traits & ENDS_USER_STACK;
}
