/* Finding the frame description entry for an address. */
#pragma once

#include "base/vector.h"
#include "binary/binary.h"
#include "unwind/cfi.h"

/* A row of the sorted table in .eh_frame_hdr. A table that is built here has the same form. */
struct fde_index_row {
    int32_t start; /* relative to `address_base` */
    int32_t entry; /* relative to `entry_base` */
};

/* A zeroed index finds nothing. */
struct fde_index {
    struct cfi_section section;
    struct bytes rows;
    uint64_t address_base;
    uint64_t entry_base; /* an offset into the section */
    VECTOR(struct fde_index_row) own_rows;
};

/* Uses the binary's .eh_frame_hdr, and without one reads through its .eh_frame. */
void fde_index_eh_frame(struct fde_index *index, struct binary *binary);
void fde_index_debug_frame(struct fde_index *index, struct binary *binary);
/* Reads through a section, whose bytes must outlive the index. */
void fde_index_build(struct fde_index *index, struct cfi_section section);
void fde_index_free(struct fde_index *index);

bool fde_index_find(const struct fde_index *index, uint64_t elf_address, struct fde *out);
