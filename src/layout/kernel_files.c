#include "layout/kernel_files.h"

#include <fts.h>

#include "base/affix.h"
#include "base/file.h"
#include "binary/headers.h"

/* A kernel's build tree has some 150,000. */
#define MAX_FILES_A_FOLDER 1000000

struct hunt {
    struct object_image *image;
    const char *name;  /* "vmlinux", or the module's */
    char *other_build; /* the first file of that name with another id */
};

static bool has_section(const struct binary *file, const char *name)
{
    const struct section_header *section = headers_find_section(binary_headers(file), name);

    return section && section->bytes.size;
}

static bool is_complete(const struct object_image *image)
{
    return image->binary && (image->debug_file || has_section(image->binary, ".debug_info"));
}

/* Keeps `file` for its code or its debug information, or else closes it. */
static void offer(struct object_image *image, struct binary *file)
{
    if (!file)
        return;
    if (!image->binary && has_section(file, ".text"))
        image->binary = file;
    else if (!image->debug_file && has_section(file, ".debug_info"))
        image->debug_file = file;
    else
        binary_close(file);
}

/* "vmlinux-6.1.0" or "nf-conntrack.ko.debug": the kernel writes a module's '-' as '_'. */
static bool has_name(const struct hunt *hunt, const char *file_name)
{
    for (const char *name = hunt->name; *name; name++, file_name++)
        if (*name != *file_name && !(*name == '_' && *file_name == '-'))
            return false;
    return hunt->image->kind == OBJECT_KERNEL || starts_with(file_name, ".ko");
}

static void try_file(struct hunt *hunt, const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FILE_FOLLOW_LINK, NULL);
    AUTO(binary) struct binary *file = NULL;

    if (fd < 0 || !succeeded(binary_open_fd(fd, path, BINARY_MAPPED, &file)))
        return;
    if (strcmp(binary_id(file), hunt->image->build_id) == 0)
        offer(hunt->image, TAKE(file));
    else if (!hunt->other_build)
        hunt->other_build = xstrdup(path);
}

PRINTF_LIKE(2) static void try_folder(struct hunt *hunt, const char *format, ...)
{
    /* Not left to the loop, since glibc leaks a walk that is closed unread. */
    if (is_complete(hunt->image))
        return;

    AUTO_FREE char *folder = FORMATTED(format);
    FTS *walk = fts_open((char *[]){folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    const FTSENT *entry;

    if (!walk)
        return;
    for (size_t seen = 0;
         seen < MAX_FILES_A_FOLDER && !is_complete(hunt->image) && (entry = fts_read(walk)); seen++)
        if (has_name(hunt, entry->fts_name))
            try_file(hunt, entry->fts_path);
    fts_close(walk);
}

static void try_root(struct hunt *hunt, const char *root, const char *release)
{
    try_folder(hunt, "%s/usr/lib/debug/boot", root);
    try_folder(hunt, "%s/usr/lib/debug/lib/modules/%s", root, release);
    try_folder(hunt, "%s/usr/lib/debug/usr/lib/modules/%s", root, release);
    try_folder(hunt, "%s/lib/modules/%s", root, release);
    try_folder(hunt, "%s/lib/modules/%s/build/vmlinux", root, release);
    try_folder(hunt, "%s/boot", root);
}

struct error *kernel_files_find(struct object_image *image, const struct image_search *search)
{
    const char *bare = image->path + (image->path[0] == '[');
    AUTO_FREE char *name =
        image->kind == OBJECT_KERNEL ? xstrdup("vmlinux") : xstrndup(bare, strcspn(bare, "]"));
    /* The release comes from a recording, and must not be able to name an arbitrary folder. */
    const char *release = search->kernel_release ?: "";
    release = strchr(release, '/') || release[0] == '.' ? "" : release;
    struct hunt hunt = {image, name};

    offer(image, debug_file_find(image->build_id, NULL, search->debug));
    for (const char *const *each = search->debug->directories; each && *each; each++)
        try_folder(&hunt, "%s", *each);
    if (search->sysroot)
        try_root(&hunt, search->sysroot, release);
    try_root(&hunt, "", release);

    AUTO_FREE char *other_build = hunt.other_build;
    if (image->binary)
        return NULL;
    return error_with_hint(
        other_build ? error_new("%s is not the build that was recorded, whose build id is %s",
                                other_build, image->build_id)
                    : error_new("cannot find the %s%s that has build id %s", name,
                                image->kind == OBJECT_MODULE ? ".ko" : "",
                                *image->build_id ? image->build_id : "(none recorded)"),
        "install linux-image-%s-dbg, or name its folder with --debug-dir or --sysroot",
        *release ? release : "RELEASE");
}
