/* A program, library, kernel or module that has samples, and the files that describe it. */
#pragma once

#include "layout/attribution.h"
#include "profile/catalog.h"

/* Owns all that it points to. */
struct object_image {
    enum object_kind kind; /* OBJECT_ELF, OBJECT_KERNEL or OBJECT_MODULE */
    char *path;            /* as it was recorded or typed */
    char *build_id;
    uint64_t weight;

    struct binary *binary, *debug_file;
    uint64_t origin; /* the ELF address that its sampled addresses count from */
    struct attributor *attributor;
    struct error *problem; /* why object_image_open() gave it no attributor */
};

struct image_search {
    const struct debug_search *debug;
    const char *sysroot;        /* the path of debug->root_fd, or NULL */
    const char *kernel_release; /* or NULL */
};

/* Starts from a file that the user named, under the sysroot if it is there. With `is_kernel` it is
 * vmlinux, or a module if it is relocatable. */
MUST_CHECK struct error *object_image_from_file(const char *path, bool is_kernel,
                                                const struct debug_search *search,
                                                struct object_image *out);

/* Finds the files by build id, and sets `attributor` or `problem`. */
void object_image_open(struct object_image *image, const struct image_search *search);

void object_image_free(struct object_image *image);
