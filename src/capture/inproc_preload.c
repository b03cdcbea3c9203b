#include "capture/inproc_preload.h"

#include <elf.h>
#include <limits.h>

#include "base/affix.h"
#include "base/file.h"
#include "capture/command.h"

#define MAX_INTERPRETERS 4
#define MAX_SEGMENTS 256

/* The libperch.so that was built or installed with this executable. */
static struct error *find_library(char **out)
{
    static const char *const folders[] = {".", "../lib", ("../lib/" PERCH_MULTIARCH), "../lib64"};
    static const char *const names[] = {WIRE_LIBRARY_NAME ".0", WIRE_LIBRARY_NAME};
    AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);

    if (!folder)
        return error_with_hint(error_from_errno("cannot find perch's own file"), "mount /proc");
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(folders) * ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s/%s", folder, folders[i / ARRAY_SIZE(names)],
                                         names[i % ARRAY_SIZE(names)]);

        if (access(path, R_OK) == 0 && (*out = realpath(path, NULL)))
            return NULL;
    }
    return error_with_hint(error_new("the inproc engine cannot find " WIRE_LIBRARY_NAME),
                           "put it beside perch in %s, or in ../lib from there", folder);
}

static struct error *out_of_reach(const char *path, const char *why, const char *hint)
{
    return error_with_hint(error_new("%s %s, so the inproc engine cannot get into it", path, why),
                           "%s", hint);
}

static struct error *check_elf(const char *path, int fd, const Elf64_Ehdr *header)
{
    Elf64_Phdr segment;
    char loader[PATH_MAX] = "";

    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return out_of_reach(path, "is a 32-bit program", "use a 64-bit build");
    for (size_t i = 0; i < header->e_phnum && i < MAX_SEGMENTS; i++) {
        if (pread(fd, &segment, sizeof(segment), header->e_phoff + i * sizeof(segment)) !=
            sizeof(segment))
            return NULL;
        if (segment.p_type != PT_INTERP)
            continue;
        if (pread(fd, loader, sizeof(loader) - 1, segment.p_offset) > 0 &&
            strstr(loader, "ld-musl"))
            return out_of_reach(path, "is linked with musl", "use a build for glibc");
        return NULL;
    }
    /* The loader can be run as a program. */
    if (starts_with(path_base_name(path), "ld-") || strcmp(path_base_name(path), "ld.so") == 0)
        return NULL;
    return out_of_reach(path, "is statically linked",
                        "link it dynamically, or with libperch.a and a call of perch_start()");
}

static bool gains_privileges(const struct stat *status)
{
    return (status->st_mode & S_ISUID && status->st_uid != getuid()) ||
           (status->st_mode & S_ISGID && status->st_gid != getgid());
}

struct error *preload_check_program(const char *program)
{
    AUTO_FREE char *path = command_find(program);

    for (int depth = 0; path && depth <= MAX_INTERPRETERS && access(path, X_OK) == 0; depth++) {
        union {
            Elf64_Ehdr header;
            char text[256];
        } start = {.text = ""};
        struct stat status;
        AUTO_CLOSE int fd = file_open_regular(OWN_ROOT, path, FILE_FOLLOW_LINK, &status);

        if (fd < 0 || read(fd, start.text, sizeof(start.text) - 1) < 0)
            break;
        if (memcmp(start.text, ELFMAG, SELFMAG) == 0)
            return gains_privileges(&status)
                       ? out_of_reach(path, "is set-uid or set-gid", "run a copy that is not")
                       : check_elf(path, fd, &start.header);
        if (memcmp(start.text, "#!", 2) != 0)
            break;

        const char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        free(path);
        path = xstrndup(interpreter, strcspn(interpreter, " \t\n"));
    }
    return NULL;
}

/* Adds to what the variable holds already. */
static void extend_variable(struct buffer *out, const char *name, const char *more)
{
    const char *value = getenv(name) ?: "";

    buffer_printf(out, "%s=%s%s%s", name, value, *value ? ":" : "", more);
    buffer_append(out, "", 1);
}

struct error *preload_environment(struct wire_invitation invitation, struct buffer *out)
{
    AUTO_FREE char *library = NULL;
    char digits[WIRE_INVITATION_DIGITS + 1] = "";

    TRY(find_library(&library));
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): it takes a new error for NULL */
    if (strpbrk(library, WIRE_NOT_FOR_PRELOAD))
        return error_with_hint(error_new("LD_PRELOAD cannot hold the path %s", library),
                               "move perch and its library to one without a space, ':' or '$'");

    wire_write_invitation(invitation, digits);
    buffer_printf(out, WIRE_INVITATION_VARIABLE "=%s", digits);
    buffer_append(out, "", 1);
    extend_variable(out, "LD_PRELOAD", library);
    /* AddressSanitizer refuses to start behind another library, lest that hide its functions. */
    extend_variable(out, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return NULL;
}
