#include "import/perf_files.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "base/affix.h"
#include "base/file.h"
#include "base/hash.h"
#include "clock/anchor.h"
#include "import/input.h"
#include "process/jit.h"
#include "process/mapped_file.h"

#define MAX_FILES 262144
#define MAX_JIT_MAPS 65536
#define MAX_NAMES_IN_NOTE 3
#define FURTHER_FILES "[further files]"

struct known_file {
    struct module *module; /* a reference */
    bool is_trusted;       /* rather than checked */
};

struct perf_files {
    const struct perf_origin *origin;
    struct modules *modules;
    struct map by_identity; /* to an index into `known` */
    VECTOR(struct known_file) known;
    struct module *further; /* a reference, for all that come after MAX_FILES; or NULL */
    struct map jit_maps;    /* by pid */
    size_t jit_bytes;
    bool skipped_jit_maps;
};

bool perf_origin_is_here(const struct perf_origin *origin)
{
    const struct perf_header *header = origin->header;
    struct utsname own;

    return header->host && header->release && uname(&own) == 0 &&
           strcmp(header->host, own.nodename) == 0 && strcmp(header->release, own.release) == 0;
}

struct perf_files *perf_files_new(const struct perf_origin *origin)
{
    struct perf_files *files = NEW(struct perf_files);

    files->origin = origin;
    files->modules = modules_new(NULL, origin->search->notifier);
    return files;
}

void perf_files_free(struct perf_files *files)
{
    vector_for_each (file, &files->known)
        module_release(file->module);
    vector_free(&files->known);
    module_release(files->further);
    map_free(&files->by_identity);
    modules_free(files->modules);
    map_for_each (slot, &files->jit_maps) {
        jit_table_free(slot->pointer);
        free(slot->pointer);
    }
    map_free(&files->jit_maps);
    free(files);
}

/* The latest that a record can have been made, by the wall clock. perf's clock runs from a boot,
 * which was this one at the latest, and strays a little from the monotonic one. */
static int64_t latest_realtime_ns(const struct perf_origin *origin, uint64_t time)
{
    __int128 latest_ns = time;

    if (!time)
        return origin->written_ns;
    if (origin->header->has_clock)
        latest_ns += origin->header->realtime_offset_ns;
    else
        latest_ns += realtime_now_ns() - monotonic_now_ns() + latest_ns / 1000 + 5 * NS_PER_SECOND;
    return MAX(MIN(latest_ns, origin->written_ns), 0);
}

static struct binary *open_binary(int fd, const char *path)
{
    AUTO_CLOSE int owned = fd;
    struct binary *binary = NULL;

    if (owned >= 0)
        error_free(binary_open_fd(owned, path, BINARY_MAPPED, &binary));
    return binary;
}

static struct known_file find_file(struct perf_files *files, const struct perf_entry *entry,
                                   const char *id)
{
    const struct perf_origin *origin = files->origin;
    AUTO_FREE char *path = mapped_file_path(&entry->mapping);
    struct binary *binary = NULL;
    bool is_trusted = false;

    if (strcmp(path, "[vdso]") == 0 && entry->mapping.start <= UINT32_MAX) {
        /* A 32-bit process has another vDSO than the one that perf notes. */
    } else if (id) {
        error_free(binary_find(path, id, origin->search, &binary));
    } else if (strcmp(path, "[vdso]") == 0 && perf_origin_is_here(origin)) {
        error_free(binary_open_vdso(&binary));
    } else if (*path == '/' && origin->search->root_fd != OWN_ROOT) {
        binary = open_binary(
            file_open_regular(origin->search->root_fd, path, FILE_FOLLOW_LINK, NULL), path);
        is_trusted = binary;
    }
    if (!binary && !id && *path == '/')
        binary = open_binary(
            mapped_file_open_recorded(&entry->mapping, latest_realtime_ns(origin, entry->time)),
            path);
    return (struct known_file){modules_adopt(files->modules, path, binary, origin->search),
                               is_trusted};
}

static uint64_t identity_of(const struct mapping *mapping, const char *id)
{
    uint64_t hash = hash_word(hash_word(mapping->device, 0), mapping->inode);

    hash = hash_word(hash, mapping->inode_generation) + (mapping->start <= UINT32_MAX);
    hash = XXH3_64bits_withSeed(mapping->path, strlen(mapping->path), hash);
    return id ? XXH3_64bits_withSeed(id, strlen(id), hash) : hash;
}

static struct module *module_of(struct perf_files *files, const struct perf_entry *entry,
                                const char *id)
{
    uint64_t identity = identity_of(&entry->mapping, id);

    if (files->known.count == MAX_FILES && !map_find(&files->by_identity, identity)) {
        if (!files->further)
            files->further =
                modules_adopt(files->modules, FURTHER_FILES, NULL, files->origin->search);
        return files->further;
    }

    struct map_entry *slot = map_insert(&files->by_identity, identity);
    if (!slot->number) {
        vector_push(&files->known, find_file(files, entry, id));
        slot->number = files->known.count;
    }
    return files->known.items[slot->number - 1].module;
}

struct module *perf_files_get(struct perf_files *files, const struct perf_entry *entry)
{
    const char *path = entry->mapping.path;
    char hex[BINARY_ID_SIZE];

    if (path_is_anonymous(path))
        return NULL;
    if (entry->build_id.size)
        binary_format_id(entry->build_id, hex);

    const char *id = entry->build_id.size ? hex : perf_header_build_id(files->origin->header, path);
    struct module *module = module_of(files, entry, id);
    /* Runtimes that never map code writable and executable at once do it through such a file. */
    if (!module->binary && starts_with(path, "/memfd:"))
        return NULL;
    return module_acquire(module);
}

/* Anyone can write to /tmp, and pids are used again. */
static int open_jit_map(const struct perf_origin *origin, uint32_t pid)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%u.map", pid);
    struct statx status;

    if (origin->search->root_fd != OWN_ROOT)
        return file_open_regular(origin->search->root_fd, path, FILE_REFUSE_LINK, NULL);
    if (!perf_origin_is_here(origin))
        return -1;

    AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FILE_REFUSE_LINK, NULL);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_UID | STATX_BTIME, &status) < 0 ||
        (status.stx_uid && status.stx_uid != geteuid()))
        return -1;
    if (status.stx_mask & STATX_BTIME &&
        status.stx_btime.tv_sec > origin->written_ns / NS_PER_SECOND)
        return -1;
    return TAKE_FD(fd);
}

static struct jit_table *load_jit_map(struct perf_files *files, uint32_t pid)
{
    struct jit_table *table = NEW(struct jit_table);
    int fd = open_jit_map(files->origin, pid);

    table->shared_bytes = &files->jit_bytes;
    if (fd < 0)
        return table;

    AUTO(input) struct input *input = input_from_fd(fd, (struct input_monitor){0});
    size_t length;
    for (char *line; input->offset < MAX_PERF_MAP_SIZE && (line = input_line(input, &length));) {
        line[length] = '\n';
        jit_table_add_perf_map(table, (struct bytes){(uint8_t *)line, length + 1}, 0);
    }
    return table;
}

const char *perf_files_find_generated(struct perf_files *files, uint32_t pid, uint64_t address)
{
    struct jit_table *table = map_get(&files->jit_maps, pid);

    if (!table && files->jit_maps.count < MAX_JIT_MAPS)
        table = map_insert(&files->jit_maps, pid)->pointer = load_jit_map(files, pid);
    files->skipped_jit_maps |= !table;
    return table ? jit_table_find(table, address, 0) : NULL;
}

static int compare_most_used_first(const void *left, const void *right)
{
    const struct module *const *a = left, *const *b = right;

    return COMPARE((*b)->frames.count, (*a)->frames.count) ?: strcmp((*a)->path, (*b)->path);
}

/* "a, b, c and 4 more" of the files that have frames, and are missing or else trusted. */
static char *list_files(const struct perf_files *files, bool trusted)
{
    AUTO_VECTOR(const struct module *) chosen = {0};
    struct buffer list = {0};
    size_t count = 0;

    vector_for_each (file, &files->known)
        if (file->module->frames.count && *file->module->path == '/' &&
            (trusted ? file->is_trusted : !file->module->binary))
            vector_push(&chosen, file->module);
    vector_sort(&chosen, compare_most_used_first);
    vector_for_each (module, &chosen)
        if ((module == chosen.items || *module != module[-1]) && count++ < MAX_NAMES_IN_NOTE)
            buffer_printf(&list, "%s%s", list.size ? ", " : "", path_base_name((*module)->path));
    if (count > MAX_NAMES_IN_NOTE)
        buffer_printf(&list, " and %zu more", count - MAX_NAMES_IN_NOTE);
    return count ? buffer_text(&list) : NULL;
}

void perf_files_add_notes(const struct perf_files *files, struct profile_info *info)
{
    AUTO_FREE char *missing = list_files(files, false);
    AUTO_FREE char *trusted = list_files(files, true);

    if (missing) {
        AUTO_FREE char *note = xasprintf("no names for %s: the recorded build was not found; "
                                         "--sysroot or --debug-dir says where it is",
                                         missing);
        profile_info_add_note(info, note);
    }
    if (trusted) {
        AUTO_FREE char *note =
            xasprintf("%s came from --sysroot unchecked, since perf recorded no build id", trusted);
        profile_info_add_note(info, note);
    }
    if (files->further && files->further->frames.count) {
        AUTO_FREE char *note = xasprintf(
            "no names for files after the first %d, which are shown as " FURTHER_FILES, MAX_FILES);
        profile_info_add_note(info, note);
    }
    if (files->skipped_jit_maps) {
        AUTO_FREE char *note = xasprintf(
            "no names for the generated code of processes after the first %d that had some",
            MAX_JIT_MAPS);
        profile_info_add_note(info, note);
    }
}
