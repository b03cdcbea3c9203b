#include "query/listing.h"

#include <inttypes.h>

#include "binary/disassemble.h"

/* Only so much of one run of code is decoded. */
#define MAX_RUN_BYTES MIB
/* Where a function's end is unknown, how far past its last sample to look for one. */
#define MAX_TAIL_BYTES 256

struct run {
    uint64_t start, end; /* ELF addresses */
    bool end_is_known;
    string_id owner; /* the function that the symbol table gives it to */
};

static struct error *why_unreadable(const struct listing_request *request, object_id id)
{
    struct object object = catalog_object(request->catalog, id);
    const char *name = catalog_string(request->catalog, request->function);
    const char *path = catalog_string(request->catalog, object.path);
    const char *hint = "'perch report --callers' and '--callees' show what surrounds it";

    if (object.kind == OBJECT_JIT)
        return error_with_hint(
            error_new("%s is JIT code, whose instructions are not recorded", name), "%s", hint);
    if (is_kernel_kind(object.kind))
        return error_with_hint(
            error_new("%s is kernel code, whose instructions are not recorded", name), "%s", hint);
    if (object.kind != OBJECT_ELF)
        return error_with_hint(error_new("%s is in no file that could be read", name), "%s", hint);

    const struct object_files *files = object_cache_get(request->objects, id);
    if (!files->binary)
        return error_with_hint(error_new("%s", files->missing->message), "%s",
                               files->missing->hint ?: hint);
    if (!can_disassemble(binary_machine(files->binary)))
        return error_with_hint(error_new("%s is not x86-64 code, so it cannot be decoded", path),
                               "%s", hint);
    return NULL;
}

static size_t list_addresses(const struct site *sites, size_t count, struct listing *out)
{
    for (size_t i = 0; i < count; i++) {
        struct frame frame = sites[i].frame;

        vector_push(&out->instructions, (struct listed_instruction){
                                            .address = frame.address,
                                            .weight = sites[i].weight,
                                            .file = frame.file,
                                            .line = frame.line,
                                        });
        site_weight_add(&out->weight, sites[i].weight);
    }
    return count;
}

static struct run find_run(const struct listing_request *request, struct object_files *files,
                           const struct site *sites, size_t count)
{
    struct frame frame = sites[0].frame;
    uint64_t address = frame_lookup_address(frame);
    struct symbol symbol;

    if (symbols_find(object_files_symbols(files), address, &symbol) &&
        address - symbol.elf_address < MAX_RUN_BYTES)
        return (struct run){
            .start = symbol.elf_address,
            .end = symbol.elf_address + MIN(symbol.size, MAX_RUN_BYTES),
            .end_is_known = true,
            .owner = catalog_add_string(request->catalog, symbol.name),
        };

    /* An unnamed function's name says where it starts, and its samples how far it goes at least. */
    struct run run = {.start = frame.address, .owner = request->function};
    const char *suffix = strrchr(catalog_string(request->catalog, frame.function), '+');
    if ((frame.flags & FRAME_UNNAMED) && suffix) {
        uint64_t start = strtoull(suffix + 1, NULL, 16);

        if (start <= address && address - start < MAX_RUN_BYTES)
            run.start = start;
    }
    run.end = run.start + 1;
    for (size_t i = 0; i < count && sites[i].frame.address - run.start < MAX_RUN_BYTES; i++)
        run.end = MAX(run.end, frame_lookup_address(sites[i].frame) + 1);
    return run;
}

static string_id name_target(const struct listing_request *request, struct object_files *files,
                             const struct run *run, const struct instruction *instruction)
{
    uint64_t target = instruction->target;
    bool is_local = instruction->flow != FLOW_CALL && target >= run->start && target < run->end;
    struct symbol symbol;

    if (!instruction->has_target || is_local ||
        !symbols_find(object_files_symbols(files), target, &symbol))
        return 0;
    if (target == symbol.elf_address)
        return catalog_add_string(request->catalog, symbol.name);

    AUTO_FREE char *name = xasprintf("%s+0x%" PRIx64, symbol.name, target - symbol.elf_address);
    return catalog_add_string(request->catalog, name);
}

/* Sets the instruction's line, and says whether it is part of the function. */
static bool locate(const struct listing_request *request, struct object_files *files, bool own_run,
                   struct listed_instruction *listed)
{
    const char *name = catalog_string(request->catalog, request->function);
    struct source_location chain[MAX_INLINE_DEPTH];
    size_t depth = files->lines ? lines_find(files->lines, listed->address, chain) : 0;
    if (!depth)
        return own_run;

    size_t level = request->no_inline ? 0 : depth - 1;
    while (level && !(chain[level].function && strcmp(chain[level].function, name) == 0))
        level--;
    if (!level && !own_run)
        return false;
    listed->file = catalog_add_string(request->catalog, chain[level].file ?: "");
    listed->line = chain[level].line;
    return true;
}

static size_t list_run(const struct listing_request *request, const struct site *sites,
                       size_t count, struct listing *out)
{
    struct object_files *files = object_cache_get(request->objects, out->object);
    struct run run = find_run(request, files, sites, count);
    /* The symbol table may have another name for the function than it had at capture. */
    bool own_run = run.owner == request->function || !(sites[0].frame.flags & FRAME_INLINED);
    size_t used = 0;

    out->host = own_run ? 0 : run.owner;
    for (uint64_t address = run.start; address < run.end + MAX_TAIL_BYTES;) {
        struct bytes code = binary_bytes_at(files->binary, address);
        struct listed_instruction listed = {.address = address};
        struct instruction instruction;
        if (!code.size)
            break;

        disassemble(code, address, &instruction);
        address += instruction.length;
        for (; used < count && frame_lookup_address(sites[used].frame) < address; used++)
            site_weight_add(&listed.weight, sites[used].weight);
        if (locate(request, files, own_run, &listed) || listed.weight.total) {
            listed.text = catalog_add_string(request->catalog, instruction.text);
            listed.target = name_target(request, files, &run, &instruction);
            site_weight_add(&out->weight, listed.weight);
            vector_push(&out->instructions, listed);
        }
        if (address >= run.end &&
            (run.end_is_known || instruction.flow == FLOW_RETURN || instruction.flow == FLOW_JUMP))
            break;
    }
    return used;
}

size_t listing_build(const struct listing_request *request, const struct site *sites, size_t count,
                     struct listing *out)
{
    size_t in_object = 1;

    while (in_object < count && sites[in_object].frame.object == sites[0].frame.object)
        in_object++;
    *out = (struct listing){.object = sites[0].frame.object};
    out->problem = why_unreadable(request, out->object);
    if (out->problem)
        return list_addresses(sites, in_object, out);

    size_t used = list_run(request, sites, in_object, out);
    if (used)
        return used;

    string_id path = catalog_object(request->catalog, out->object).path;
    out->instructions.count = 0;
    out->problem =
        error_with_hint(error_new("%s has no code at 0x%" PRIx64,
                                  catalog_string(request->catalog, path), sites[0].frame.address),
                        "the file may be damaged");
    return list_addresses(sites, 1, out);
}

void listing_free(struct listing *listing)
{
    error_free(listing->problem);
    vector_free(&listing->instructions);
}
