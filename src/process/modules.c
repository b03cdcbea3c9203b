#include "process/modules.h"

#include <errno.h>
#include <time.h>
#include <xxhash.h>

#include "base/affix.h"
#include "base/hash.h"
#include "binary/debug_file.h"
#include "clock/anchor.h"
#include "process/mapped_file.h"

#define MAX_IDLE_MODULES 96
/* Faulting pages back in is most of what a new address costs, so a few are allowed to stay. */
#define LOOKUPS_BETWEEN_TRIMS 256
#define TIDIES_BETWEEN_TRIMS 12
#define MAX_KNOWN_FILES 8192
/* Each takes a few of the 65,530 mappings that this process may have, as malloc() does. */
#define MAX_BINARIES 8192

/* A file that changed lately is someone's work in progress, and the next `cp` will rewrite it in
 * place, perhaps before its last samples are named. A small one is therefore copied. */
#define RECENT_SECONDS (24 * 3600)
#define MAX_COPY_SIZE (2 * MIB)
#define MAX_COPIED_BYTES (6 * MIB)

struct entry {
    struct module module;
    struct modules *owner;
    uint64_t build_key;
    size_t references;
    uint64_t last_used; /* by the owner's count */
    size_t copied_bytes;
    dev_t device; /* of the inode that `binary` maps; 0 for a copy */
    ino_t inode;
    root_id root;                      /* where to look for its debug file; not a reference */
    const struct debug_search *search; /* in place of `root`, if it was adopted */
    bool has_looked_for_debug_file;
    size_t lookups; /* since it was last trimmed */
    struct binary *debug_file;
    struct symbols *symbols;
};

/* One inode that has been seen, and the build that was in it. */
struct known_file {
    uint64_t build_key;
    bool is_settled; /* mapped rather than copied, so that a rewrite would show */
    struct timespec changed;
    int64_t checked_ns; /* it was still that build then, and so for every mapping made before */
};

struct modules {
    struct roots *roots;
    const struct notifier *notifier;
    bool was_full;
    struct map by_build; /* of entries */
    struct map by_file;  /* of known files */
    uint64_t use_count, tidy_count;
    uint32_t last_serial;
    size_t binary_count;
    size_t copied_bytes;
};

static struct entry *entry_of(struct module *module)
{
    return container_of(module, struct entry, module);
}

static uint64_t hash_text(uint64_t state, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), state);
}

struct modules *modules_new(struct roots *roots, const struct notifier *notifier)
{
    struct modules *modules = NEW(struct modules);

    modules->roots = roots;
    modules->notifier = notifier;
    return modules;
}

static void free_entry(struct entry *entry)
{
    entry->owner->copied_bytes -= entry->copied_bytes;
    entry->owner->binary_count -= entry->module.binary != NULL;
    map_free(&entry->module.frames);
    symbols_free(entry->symbols);
    unwind_table_free(entry->module.table);
    binary_close(entry->debug_file);
    binary_close(entry->module.binary);
    free(entry->module.path);
    free(entry);
}

static void forget_files(struct modules *modules)
{
    map_for_each (file, &modules->by_file)
        free(file->pointer);
    map_free(&modules->by_file);
}

void modules_free(struct modules *modules)
{
    if (!modules)
        return;
    map_for_each (slot, &modules->by_build)
        free_entry(slot->pointer);
    map_free(&modules->by_build);
    forget_files(modules);
    free(modules);
}

static struct binary *get_debug_file(void *context)
{
    struct entry *entry = context;

    if (!entry->has_looked_for_debug_file) {
        struct debug_search search = {0};
        struct binary *binary = entry->module.binary;

        if (entry->search)
            search = *entry->search;
        else
            search.root_fd = roots_fd(entry->owner->roots, entry->root);
        entry->has_looked_for_debug_file = true;
        entry->debug_file = debug_file_find(binary_id(binary), binary, &search);
    }
    return entry->debug_file;
}

static bool is_intact(const struct entry *entry)
{
    return !entry->module.binary || binary_is_intact(entry->module.binary);
}

/* Takes `binary`, which may be NULL. The size tells a stripped copy from the build itself. */
static struct entry *share(struct modules *modules, const char *path, struct binary *binary,
                           uint64_t size)
{
    uint64_t key = hash_text(hash_text(size, path), binary ? binary_id(binary) : "");
    struct entry *entry;

    while ((entry = map_get(&modules->by_build, key)) && !is_intact(entry))
        key = hash_word(key, 1);
    if (entry) {
        binary_close(binary);
        return entry;
    }

    entry = NEW(struct entry);
    *entry = (struct entry){{xstrdup(path), binary}, modules, key};
    modules->binary_count += binary != NULL;
    if (binary)
        entry->module.table = unwind_table_new(binary, ++modules->last_serial,
                                               (struct debug_file_provider){get_debug_file, entry});
    map_insert(&modules->by_build, key)->pointer = entry;
    return entry;
}

static struct entry *open_entry(struct modules *modules, const char *path, int fd,
                                const struct stat *status)
{
    uint64_t size = status->st_size;
    bool copy = status->st_mtime > time(NULL) - RECENT_SECONDS && size <= MAX_COPY_SIZE &&
                modules->copied_bytes + size <= MAX_COPIED_BYTES;
    struct binary *binary = NULL;

    if (!succeeded(binary_open_fd(fd, path, copy ? BINARY_COPIED : BINARY_MAPPED, &binary)))
        return share(modules, path, NULL, 0);

    struct entry *entry = share(modules, path, binary, size);
    if (entry->last_used)
        return entry; /* it was there already */
    if (copy) {
        entry->copied_bytes = size;
        modules->copied_bytes += size;
    } else {
        entry->device = status->st_dev;
        entry->inode = status->st_ino;
    }
    return entry;
}

static uint64_t file_key(const struct mapping *mapping)
{
    uint64_t inode = hash_word(hash_word(mapping->device, 0), mapping->inode);

    /* The address tells a 32-bit process's vDSO from ours. */
    return hash_text(hash_word(inode, mapping->inode_generation) + (mapping->start <= UINT32_MAX),
                     mapping->path);
}

static struct entry *intact_entry(const struct modules *modules, const struct known_file *known)
{
    struct entry *entry = known ? map_get(&modules->by_build, known->build_key) : NULL;

    return entry && is_intact(entry) ? entry : NULL;
}

/* Without a system call. A parallel build maps the same files thousands of times a second. */
static struct entry *recall_file(const struct modules *modules, const struct mapping *mapping)
{
    const struct known_file *known = map_get(&modules->by_file, file_key(mapping));

    if (known && (known->is_settled || (mapping->time_ns && mapping->time_ns < known->checked_ns)))
        return intact_entry(modules, known);
    return NULL;
}

static struct known_file *remember_file(struct modules *modules, const struct mapping *mapping)
{
    if (modules->by_file.count >= MAX_KNOWN_FILES)
        forget_files(modules);

    struct map_entry *slot = map_insert(&modules->by_file, file_key(mapping));
    return slot->pointer = slot->pointer ?: NEW(struct known_file);
}

static bool has_room_for_binary(struct modules *modules)
{
    if (modules->binary_count < MAX_BINARIES)
        return true;
    if (!modules->was_full)
        notify(modules->notifier, "over %d binaries at once: the rest are not named or unwound",
               MAX_BINARIES);
    modules->was_full = true;
    return false;
}

static struct entry *find_file(struct modules *modules, uint32_t tid, root_id *root,
                               const struct mapping *mapping, const char *path)
{
    const struct known_file *known = map_get(&modules->by_file, file_key(mapping));
    struct entry *entry = intact_entry(modules, known);
    struct stat status;

    int64_t now_ns = monotonic_now_ns();
    roots_follow(modules->roots, tid, root);
    AUTO_CLOSE int fd = mapped_file_open(modules->roots, *root, tid, mapping, &status);
    if (fd < 0)
        return entry && errno != ESTALE ? entry : share(modules, path, NULL, 0);
    if (!entry || memcmp(&known->changed, &status.st_ctim, sizeof(known->changed)) != 0) {
        if (!has_room_for_binary(modules))
            return share(modules, path, NULL, 0);
        entry = open_entry(modules, path, fd, &status);
    }

    bool maps_this_inode = entry->device == status.st_dev && entry->inode == status.st_ino;
    *remember_file(modules, mapping) =
        (struct known_file){entry->build_key, maps_this_inode, status.st_ctim, now_ns};
    entry->root = *root;
    return entry;
}

static struct entry *find_vdso(struct modules *modules, const struct mapping *mapping)
{
    struct binary *binary = NULL;

    /* A 32-bit process has another vDSO than ours. */
    if (mapping->start <= UINT32_MAX)
        return share(modules, mapping->path, NULL, 0);

    error_free(binary_open_vdso(&binary));

    struct entry *entry = share(modules, mapping->path, binary, 0);
    *remember_file(modules, mapping) = (struct known_file){entry->build_key, true};
    return entry;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

bool path_is_anonymous(const char *path)
{
    static const char *const anonymous[] = {
        "//anon", "[anon", "[heap]", "[stack", "/dev/zero", "/anon_hugepage", "/SYSV", NULL,
    };

    return !*path || starts_with_any(path, anonymous);
}

static struct entry *find_entry(struct modules *modules, uint32_t tid, root_id *root,
                                const struct mapping *mapping)
{
    if (path_is_anonymous(mapping->path))
        return NULL;

    AUTO_FREE char *path = mapped_file_path(mapping);
    if (strcmp(path, "[vdso]") == 0)
        return find_vdso(modules, mapping);
    return path[0] == '/' ? find_file(modules, tid, root, mapping, path)
                          : share(modules, path, NULL, 0);
}

struct module *modules_get(struct modules *modules, uint32_t tid, root_id *root,
                           const struct mapping *mapping)
{
    static const char *const file_or_generated[] = {"/memfd:", "/dev/shm/", NULL};
    struct entry *entry = recall_file(modules, mapping) ?: find_entry(modules, tid, root, mapping);

    if (!entry)
        return NULL;
    entry->last_used = ++modules->use_count;
    if (!entry->module.binary && starts_with_any(mapping->path, file_or_generated))
        return NULL;
    return module_acquire(&entry->module);
}

struct module *modules_adopt(struct modules *modules, const char *path, struct binary *binary,
                             const struct debug_search *search)
{
    if (binary && !has_room_for_binary(modules))
        binary_close(TAKE(binary));

    struct entry *entry = share(modules, path, binary, binary ? binary_bytes(binary).size : 0);
    entry->search = search;
    return module_acquire(&entry->module);
}

struct module *module_acquire(struct module *module)
{
    if (module)
        entry_of(module)->references++;
    return module;
}

void module_release(struct module *module)
{
    if (module)
        entry_of(module)->references--;
}

bool module_find_symbol(struct module *module, uint64_t elf_address, struct symbol *out)
{
    struct entry *entry = entry_of(module);

    if (!module->binary || !is_intact(entry))
        return false;
    if (!entry->symbols)
        entry->symbols = symbols_load(module->binary, get_debug_file(entry));
    entry->lookups++;
    return symbols_find(entry->symbols, elf_address, out);
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct entry *const *a = left, *const *b = right;

    return COMPARE((*b)->last_used, (*a)->last_used);
}

void modules_tidy(struct modules *modules)
{
    AUTO_VECTOR(struct entry *) idle = {0};
    size_t copied_bytes = 0;
    bool trims_all = ++modules->tidy_count % TIDIES_BETWEEN_TRIMS == 0;

    map_for_each (slot, &modules->by_build) {
        struct entry *entry = slot->pointer;

        if (!entry->references)
            vector_push(&idle, entry);
        if (entry->lookups >= LOOKUPS_BETWEEN_TRIMS || (entry->lookups && trims_all)) {
            entry->lookups = 0;
            binary_trim(entry->module.binary);
            if (entry->debug_file)
                binary_trim(entry->debug_file);
        }
    }

    vector_sort(&idle, compare_newest_first);
    for (size_t i = 0; i < idle.count; i++) {
        struct entry *entry = idle.items[i];

        copied_bytes += entry->copied_bytes;
        if (i >= MAX_IDLE_MODULES || (entry->copied_bytes && copied_bytes > MAX_COPIED_BYTES / 2)) {
            map_remove(&modules->by_build, entry->build_key);
            free_entry(entry);
        }
    }
}

void modules_forget_frames(struct modules *modules)
{
    map_for_each (slot, &modules->by_build)
        map_free(&((struct entry *)slot->pointer)->module.frames);
}
