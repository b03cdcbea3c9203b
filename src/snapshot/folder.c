#include "snapshot/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/parse.h"
#include "snapshot/documents.h"

#define MANIFEST "manifest.json"
#define NEW_MANIFEST "manifest.json.new"
/* Generous for one region or mapping: a line of the manifest, and two program headers. */
#define INDEX_BYTES_PER_ENTRY 512

struct folder_sink {
    struct snapshot_sink sink;
    char *directory;
    /* The snapshot in progress. */
    char *path;
    char *core_path;
    int folder_fd;
    int core_fd;
    struct core_file core;
};

static struct folder_sink *folder_of(struct snapshot_sink *sink)
{
    return container_of(sink, struct folder_sink, sink);
}

static bool is_out_of_room(const struct error *error)
{
    return error && (error->code == ENOSPC || error->code == EDQUOT || error->code == EFBIG);
}

static struct error *with_advice(struct error *error)
{
    if (is_out_of_room(error))
        return error_with_hint(error, "make room, or choose another place with -o or --to");
    if (error && error->code)
        return error_with_hint(error, "choose a folder that you can write to with -o");
    return error;
}

struct error *folder_sink_prepare(const char *directory, made_folders *made)
{
    AUTO_FREE char *path = xasprintf("%s/", directory);

    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';

        bool is_new = mkdir(path, 0700) == 0;
        if (!is_new && errno != EEXIST && access(path, F_OK) < 0)
            return with_advice(error_from_errno("cannot create %s", directory));
        /* One that the path leaves again stays empty, yet the path needs it. */
        if (is_new && !strstr(slash + 1, "../"))
            vector_push(made, xstrdup(path));
        *slash = '/';
    }
    if (access(path, W_OK | X_OK) < 0)
        return with_advice(error_from_errno("cannot write in %s", directory));
    return NULL;
}

void made_folders_tidy(made_folders *made)
{
    while (made->count) {
        AUTO_FREE char *path = made->items[--made->count];

        rmdir(path);
    }
    vector_free(made);
}

static uint64_t highest_number(const char *directory)
{
    DIR *entries = opendir(directory);
    uint64_t highest = 0, number;

    if (!entries)
        return 0;
    for (struct dirent *entry; (entry = readdir(entries));)
        if (succeeded(parse_number(entry->d_name, 1, UINT32_MAX, &number)))
            highest = MAX(highest, number);
    closedir(entries);
    return highest;
}

static struct error *make_folder(struct folder_sink *folder)
{
    SCOPED(made_folders_tidy) made_folders made = {0};

    /* Another perch may have tidied it away while this one waited. */
    TRY(folder_sink_prepare(folder->directory, &made));
    for (uint64_t number = highest_number(folder->directory) + 1;; number++) {
        AUTO_FREE char *path = xasprintf("%s/%04" PRIu64, folder->directory, number);

        if (mkdir(path, 0700) == 0) {
            folder->path = TAKE(path);
            folder->folder_fd = open(folder->path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            return folder->folder_fd < 0 ? error_from_errno("cannot open %s", folder->path) : NULL;
        }
        if (errno != EEXIST)
            return error_from_errno("cannot create %s", path);
    }
}

static int create(const struct folder_sink *folder, const char *name)
{
    return openat(folder->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* The manifest if there is an `ending`, and otherwise the registers. */
static struct error *write_document(const struct folder_sink *folder, const char *name,
                                    const struct snapshot_ending *ending)
{
    AUTO_CLOSE int fd = create(folder, name);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");

    if (!stream)
        return error_from_errno("cannot create %s/%s", folder->path, name);
    fd = -1;
    if (ending)
        write_manifest(stream, &folder->core, ending);
    else
        write_cpu_xml(stream, folder->core.state);

    bool failed = ferror(stream);
    if (fclose(stream) == 0 && !failed)
        return NULL;

    struct error *error = error_from_errno("cannot write %s/%s", folder->path, name);
    unlinkat(folder->folder_fd, name, 0);
    return error;
}

static struct error *start_files(struct folder_sink *folder, const struct process_state *state)
{
    int folder_fd = folder->folder_fd;

    folder->core.state = state;
    TRY(write_document(folder, MANIFEST,
                       &(struct snapshot_ending){.failure = "the writer did not finish"}));
    TRY(write_document(folder, "cpu.xml", NULL));

    folder->core_path = xasprintf("%s/core", folder->path);
    folder->core_fd = create(folder, "core");
    if (folder->core_fd < 0)
        return error_from_errno("cannot create %s", folder->core_path);
    if (linkat(folder_fd, "core", folder_fd, "mem.dat", 0) < 0 &&
        symlinkat("core", folder_fd, "mem.dat") < 0)
        return error_from_errno("cannot link %s/mem.dat", folder->path);
    return core_file_begin(folder->core_fd, folder->core_path, state, &folder->core);
}

static void forget_snapshot(struct folder_sink *folder)
{
    AUTO_CLOSE int folder_fd = TAKE_FD(folder->folder_fd);
    AUTO_CLOSE int core_fd = TAKE_FD(folder->core_fd);

    core_file_free(&folder->core);
    free(TAKE(folder->path));
    free(TAKE(folder->core_path));
}

static struct error *begin(struct snapshot_sink *sink, const struct process_state *state)
{
    static const char *const names[] = {MANIFEST, "cpu.xml", "core", "mem.dat"};
    struct folder_sink *folder = folder_of(sink);
    struct error *error = make_folder(folder) ?: start_files(folder, state);

    if (error && folder->path) {
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            unlinkat(folder->folder_fd, names[i], 0);
        rmdir(folder->path);
        forget_snapshot(folder);
    }
    return with_advice(error);
}

static struct error *region(struct snapshot_sink *sink, uint64_t start, uint64_t size)
{
    return core_file_region(&folder_of(sink)->core, start, size);
}

static struct error *memory(struct snapshot_sink *sink, uint64_t address, struct bytes bytes)
{
    return with_advice(core_file_memory(&folder_of(sink)->core, address, bytes));
}

static struct error *write_indexes(struct folder_sink *folder, const struct snapshot_ending *ending)
{
    TRY(core_file_finish(&folder->core, !ending->failure));
    TRY(write_document(folder, NEW_MANIFEST, ending));
    if (renameat(folder->folder_fd, NEW_MANIFEST, folder->folder_fd, MANIFEST) < 0)
        return error_from_errno("cannot write %s/" MANIFEST, folder->path);
    return NULL;
}

static struct error *end(struct snapshot_sink *sink, const struct snapshot_ending *ending,
                         char **out_place)
{
    struct folder_sink *folder = folder_of(sink);
    struct core_file *core = &folder->core;

    if (ending->failure)
        core_file_cut_short(core);

    struct error *error = write_indexes(folder, ending);
    /* Memory without an index is of no use, so some of it makes way for one. */
    if (is_out_of_room(error)) {
        struct snapshot_ending shorter = *ending;
        size_t entries = core->regions.count + core->state->areas.count;

        shorter.failure = ending->failure ?: error->message;
        core_file_shrink(core, 64 * KIB + entries * INDEX_BYTES_PER_ENTRY);
        error_free(write_indexes(folder, &shorter));
    }
    *out_place = TAKE(folder->path);
    forget_snapshot(folder);
    return with_advice(error);
}

static void destroy(struct snapshot_sink *sink)
{
    struct folder_sink *folder = folder_of(sink);

    forget_snapshot(folder);
    free(folder->directory);
    free(folder);
}

struct snapshot_sink *folder_sink_new(const char *directory)
{
    struct folder_sink *folder = NEW(struct folder_sink);
    size_t length = strlen(directory);

    while (length > 1 && directory[length - 1] == '/')
        length--;
    *folder = (struct folder_sink){{begin, region, memory, end, destroy},
                                   xstrndup(directory, length),
                                   .folder_fd = -1,
                                   .core_fd = -1};
    return &folder->sink;
}
