/* Where the function of a "call:PATH:FUNC" event starts. */
#pragma once

#include "base/error.h"

/* `place` is "PATH:FUNC"; a PATH without a '/' is looked up as a command would be. FUNC is a
 * linker's name, a name as reports show it, or an ELF address as "0x1a2b". The caller closes the
 * descriptor. */
MUST_CHECK struct error *call_site_find(const char *place, int *out_fd, uint64_t *out_file_offset);
