#include "import/pprof_frames.h"

#include <inttypes.h>

#include "base/affix.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "import/format.h"
#include "import/text.h"

/* Looking for a binary takes many system calls. */
#define MAX_SEARCHES 4096
#define MAX_NAME_BYTES (1 * GIB)

struct mapping {
    object_id object;
    uint64_t bias; /* from the profile's addresses to the object's */
};

struct function {
    string_id name, file;
};

/* Some frames in `located`, innermost first. */
struct run {
    uint32_t first, count;
};

struct pprof_frames {
    const struct pprof_file *file;
    const struct debug_search *search;
    struct builder *builder;
    VECTOR(string_id) strings;           /* by index; 0 until it is known */
    struct map known[PPROF_TABLE_COUNT]; /* an entry's id to its index in one of these three */
    VECTOR(struct mapping) mappings;
    VECTOR(struct function) functions;
    VECTOR(struct run) locations;
    VECTOR(frame_id) located;
    struct buffer scratch;
    frame_id path[MAX_STACK_FRAMES + 1];
};

struct pprof_frames *pprof_frames_new(const struct pprof_file *file,
                                      const struct debug_search *search, struct builder *builder)
{
    struct pprof_frames *self = NEW(struct pprof_frames);

    self->file = file;
    self->search = search;
    self->builder = builder;
    return self;
}

void pprof_frames_free(struct pprof_frames *frames)
{
    if (!frames)
        return;
    vector_free(&frames->strings);
    for (size_t i = 0; i < PPROF_TABLE_COUNT; i++)
        map_free(&frames->known[i]);
    vector_free(&frames->mappings);
    vector_free(&frames->functions);
    vector_free(&frames->locations);
    vector_free(&frames->located);
    buffer_free(&frames->scratch);
    free(frames);
}

struct error *pprof_frames_string(struct pprof_frames *frames, int64_t index, string_id *out)
{
    struct bytes text;

    *out = 0;
    if (!pprof_file_string(frames->file, index, &text))
        return pprof_damaged("string %" PRId64 " is missing", index);
    vector_extend_to(&frames->strings, index + 1);
    if (!frames->strings.items[index] && text.size)
        frames->strings.items[index] =
            builder_string(frames->builder, (const char *)text.data, text.size);
    *out = frames->strings.items[index];
    return NULL;
}

static const char *text_of(const struct pprof_frames *self, string_id id)
{
    return catalog_string(self->builder->catalog, id);
}

static bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");

    return length >= 8 && length < BINARY_ID_SIZE && !text[length];
}

/* Makes `object` an ELF file if that build can be found, and gives the mapping's address in it. */
static void find_binary(const struct pprof_frames *self, const Pprof__Mapping *entry,
                        struct object *object, uint64_t *start)
{
    AUTO(binary) struct binary *binary = NULL;
    const char *id = text_of(self, object->build_id);
    uint64_t elf_address;

    if (self->mappings.count < MAX_SEARCHES && is_build_id(id) &&
        succeeded(binary_find(text_of(self, object->path), id, self->search, &binary)) &&
        binary_mapping_address(binary, entry->file_offset,
                               entry->memory_limit - entry->memory_start, &elf_address)) {
        object->kind = OBJECT_ELF;
        *start = elf_address;
    }
}

static struct error *add_mapping(struct pprof_frames *self, uint64_t id)
{
    AUTO_MESSAGE Pprof__Mapping *entry = NULL;
    struct catalog *catalog = self->builder->catalog;
    struct object object = {0};

    TRY(pprof_file_entry(self->file, PPROF_MAPPINGS, id, &entry));
    TRY(pprof_frames_string(self, entry->filename, &object.path));
    TRY(pprof_frames_string(self, entry->build_id, &object.build_id));

    const char *path = text_of(self, object.path);
    uint64_t start = entry->file_offset;
    if (starts_with(path, "[kernel")) {
        object.path = catalog_add_string(catalog, "[kernel]");
        object.kind = OBJECT_KERNEL;
        self->builder->info.kernel = true;
        /* perf gives the kernel its address as its offset. */
        start = start == entry->memory_start ? 0 : start;
    } else if (ends_with(path, ".ko") || strstr(path, ".ko.")) {
        object.kind = OBJECT_MODULE;
    } else {
        find_binary(self, entry, &object, &start);
    }
    vector_push(&self->mappings,
                (struct mapping){object.path ? catalog_add_object(catalog, object) : 0,
                                 start - entry->memory_start});
    return NULL;
}

static struct error *add_function(struct pprof_frames *self, uint64_t id)
{
    AUTO_MESSAGE Pprof__Function *entry = NULL;
    struct function function;

    TRY(pprof_file_entry(self->file, PPROF_FUNCTIONS, id, &entry));
    TRY(pprof_frames_string(self, entry->name ?: entry->system_name, &function.name));
    TRY(pprof_frames_string(self, entry->filename, &function.file));

    const char *name = text_of(self, function.name);
    if (name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
        function.name =
            catalog_add_string(self->builder->catalog, function_name(name, &self->scratch));
    vector_push(&self->functions, function);
    return NULL;
}

/* The index of what an entry became, which `add` appends when it is first asked for. */
static struct error *look_up(struct pprof_frames *self, enum pprof_table table, uint64_t id,
                             struct error *(*add)(struct pprof_frames *, uint64_t), size_t *out)
{
    const struct map_entry *known = map_find(&self->known[table], id);

    *out = known ? known->number : self->known[table].count;
    if (!known) {
        TRY(add(self, id));
        map_insert(&self->known[table], id)->number = *out;
    }
    return NULL;
}

/* Gives `frame` the name that it has everywhere else. */
static frame_id add_frame(struct pprof_frames *self, struct frame frame)
{
    struct catalog *catalog = self->builder->catalog;
    struct object object = catalog_object(catalog, frame.object);
    const char *name = text_of(self, frame.function);

    if (!frame.object && !frame.address && !frame.file && !(frame.flags & FRAME_INLINED))
        return builder_named_frame(self->builder, name, strlen(name));

    self->scratch.size = 0;
    buffer_append_text(&self->scratch, name);
    if (!frame.function) {
        buffer_printf(&self->scratch, "%s+0x%" PRIx64,
                      object.path ? path_base_name(text_of(self, object.path)) : "[unknown]",
                      frame.address);
        frame.flags |= FRAME_UNNAMED;
    }
    if (is_kernel_kind(object.kind) && !ends_with(name, KERNEL_SUFFIX))
        buffer_append_text(&self->scratch, KERNEL_SUFFIX);
    frame.function = catalog_add_string(catalog, buffer_text(&self->scratch));
    return catalog_add_frame(catalog, frame);
}

static struct error *add_line(struct pprof_frames *self, struct frame frame,
                              const Pprof__Line *line)
{
    if (line->function_id) {
        size_t index;

        TRY(look_up(self, PPROF_FUNCTIONS, line->function_id, add_function, &index));
        frame.function = self->functions.items[index].name;
        frame.file = self->functions.items[index].file;
    }
    frame.line = line->line > 0 && line->line <= UINT32_MAX ? line->line : 0;
    frame.flags |= frame.function && frame.line ? FRAME_RESOLVED : 0;
    vector_push(&self->located, add_frame(self, frame));
    return NULL;
}

static struct error *add_location(struct pprof_frames *self, uint64_t id)
{
    AUTO_MESSAGE Pprof__Location *entry = NULL;

    TRY(pprof_file_entry(self->file, PPROF_LOCATIONS, id, &entry));
    if (entry->n_line > MAX_NESTING)
        return pprof_damaged("location %" PRIu64 " nests over %d inlined calls", id, MAX_NESTING);

    struct frame frame = {.address = entry->address};
    if (entry->mapping_id) {
        size_t index;

        TRY(look_up(self, PPROF_MAPPINGS, entry->mapping_id, add_mapping, &index));
        frame.object = self->mappings.items[index].object;
        frame.address += self->mappings.items[index].bias;
    }
    /* Some writers give a name in place of the address. */
    if (!entry->address && entry->n_line) {
        frame.address = 0;
        frame.flags = FRAME_RESOLVED;
    }

    struct run run = {self->located.count, MAX(entry->n_line, 1)};
    if (!entry->n_line)
        vector_push(&self->located, add_frame(self, frame));
    frame.flags |= entry->n_line > 1 ? FRAME_RESOLVED | FRAME_INLINED : 0;
    for (size_t i = 0; i < entry->n_line; i++) {
        if (i + 1 == entry->n_line)
            frame.flags &= ~FRAME_INLINED;
        TRY(add_line(self, frame, entry->line[i]));
    }
    vector_push(&self->locations, run);
    if (catalog_bytes(self->builder->catalog) > MAX_NAME_BYTES)
        return error_with_hint(error_new("its names take more than 1 GiB of memory"),
                               "make a smaller profile");
    return NULL;
}

struct error *pprof_frames_stack(struct pprof_frames *frames, const Pprof__Sample *sample,
                                 stack_id *out)
{
    /* Filled from the leaf. One frame more than is kept shows that the stack is too deep. */
    size_t first = ARRAY_SIZE(frames->path);

    for (size_t i = 0; i < sample->n_location_id && first; i++) {
        size_t index;

        TRY(look_up(frames, PPROF_LOCATIONS, sample->location_id[i], add_location, &index));

        struct run run = frames->locations.items[index];
        for (uint32_t j = 0; j < run.count && first; j++)
            frames->path[--first] = frames->located.items[run.first + j];
    }
    *out = builder_stack(frames->builder, frames->path + first, ARRAY_SIZE(frames->path) - first);
    return NULL;
}
