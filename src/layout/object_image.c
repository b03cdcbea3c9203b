#include "layout/object_image.h"

#include "base/file.h"
#include "binary/package.h"
#include "binary/symbol_table.h"
#include "layout/kernel_files.h"

static bool is_relocatable(const struct binary *binary)
{
    struct cursor in = cursor_over(binary_bytes(binary));

    cursor_skip(&in, EI_NIDENT);
    return cursor_u16(&in) == ET_REL;
}

struct error *object_image_from_file(const char *path, bool is_kernel,
                                     const struct debug_search *search, struct object_image *out)
{
    AUTO_CLOSE int fd = file_open_regular(search->root_fd, path, FILE_FOLLOW_LINK, NULL);

    if (fd < 0 && search->root_fd != OWN_ROOT)
        fd = file_open_regular(OWN_ROOT, path, FILE_FOLLOW_LINK, NULL);

    struct error *error = fd < 0 ? error_from_errno("cannot open %s", path)
                                 : binary_open_fd(fd, path, BINARY_MAPPED, &out->binary);
    if (error)
        return error_with_hint(error, "name the ELF file that was sampled, and then its CSV");
    out->kind = !is_kernel                    ? OBJECT_ELF
                : is_relocatable(out->binary) ? OBJECT_MODULE
                                              : OBJECT_KERNEL;
    out->path = xstrdup(path);
    out->build_id = xstrdup(binary_id(out->binary));
    return NULL;
}

static bool find_symbol(const struct binary *binary, const char *name, uint64_t *out)
{
    struct symbol_table table =
        binary ? symbol_table_of(binary, SHT_SYMTAB) : (struct symbol_table){0};
    Elf64_Sym symbol;

    for (uint64_t i = 0; binary && symbol_table_get(&table, i, &symbol); i++) {
        if (strcmp(symbol_table_string(&table, symbol.st_name), name) == 0) {
            *out = symbol.st_value;
            return true;
        }
    }
    return false;
}

static struct error *open_attributor(struct object_image *image, const struct image_search *search)
{
    if (!image->binary && image->kind == OBJECT_ELF)
        TRY(binary_find(image->path, image->build_id, search->debug, &image->binary));
    if (!image->binary)
        TRY(kernel_files_find(image, search));
    if (!image->debug_file)
        image->debug_file = debug_file_find(image->build_id, image->binary, search->debug);

    struct error *error =
        attributor_open(image->binary, image->debug_file, search->debug, &image->attributor);
    if (error) {
        AUTO_FREE char *package =
            image->debug_file ? NULL : debug_package_for(search->debug->root_fd, image->path);

        return package ? error_with_hint(error, "install %s", package) : error;
    }
    if (image->kind == OBJECT_KERNEL && !find_symbol(image->binary, "_text", &image->origin) &&
        !find_symbol(image->debug_file, "_text", &image->origin))
        return error_with_hint(error_new("%s has no symbol _text", binary_path(image->binary)),
                               "--kernel needs the vmlinux that has debug information");
    return NULL;
}

void object_image_open(struct object_image *image, const struct image_search *search)
{
    image->problem = open_attributor(image, search);
    if (image->problem && image->attributor)
        attributor_free(TAKE(image->attributor));
}

void object_image_free(struct object_image *image)
{
    auto_attributor(&image->attributor);
    auto_binary(&image->debug_file);
    auto_binary(&image->binary);
    error_free(image->problem);
    free(image->path);
    free(image->build_id);
}
