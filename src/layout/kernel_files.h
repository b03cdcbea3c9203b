/* Finding vmlinux and modules, which a recording knows only by name and build id. */
#pragma once

#include "layout/object_image.h"

/* Sets the image's `binary`, and its `debug_file` if that is another file. It looks by build id,
 * then through the folders that the user named, then where distributions put them. */
MUST_CHECK struct error *kernel_files_find(struct object_image *image,
                                           const struct image_search *search);
