/* One ELF file: its identity, segments and sections.
 *
 * The file is untrusted, and may be truncated or rewritten while it is open. The headers are copied
 * when it is opened; everything else is a view of a private mapping, to be read through a cursor.
 * A truncated file reads as zeros instead of raising SIGBUS. No descriptor is kept. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

struct binary;
struct headers;

enum binary_storage {
    BINARY_MAPPED,
    BINARY_COPIED, /* read into memory, so that rewriting the file changes nothing */
};

/* `fd` is a regular file, and stays the caller's. `path` is for messages and debug links. */
MUST_CHECK struct error *binary_open_fd(int fd, const char *path, enum binary_storage storage,
                                        struct binary **out);
/* Copies `image`. */
MUST_CHECK struct error *binary_open_memory(struct bytes image, const char *path,
                                            struct binary **out);
/* This process's vDSO, which is that of every 64-bit process on the machine. */
MUST_CHECK struct error *binary_open_vdso(struct binary **out);

void binary_close(struct binary *binary);
DEFINE_AUTO(binary, binary_close);

const char *binary_path(const struct binary *binary);

/* The GNU build id in lower-case hex. A file without one gets "xxh:" and a hash of its contents. */
const char *binary_id(const struct binary *binary);

/* The longest that an id can be, with its NUL. */
#define BINARY_ID_SIZE 129
/* Writes a GNU build id as binary_id() does. */
void binary_format_id(struct bytes build_id, char out[BINARY_ID_SIZE]);

/* e_machine, as in EM_X86_64. */
unsigned binary_machine(const struct binary *binary);
/* e_entry. */
uint64_t binary_entry(const struct binary *binary);

/* For an executable mapping that starts at `file_offset`: the ELF address of that byte. The offset
 * is rounded down to a page, so it can lie before the segment, inside its neighbour. */
bool binary_mapping_address(const struct binary *binary, uint64_t file_offset, uint64_t size,
                            uint64_t *elf_address);

/* The file's bytes from `elf_address` to the end of its segment; empty if it is in none. */
struct bytes binary_bytes_at(const struct binary *binary, uint64_t elf_address);

struct section {
    struct bytes bytes; /* last as long as the binary */
    uint64_t elf_address;
};

/* False if the section is absent or has no contents. A compressed one (SHF_COMPRESSED, or
 * ".zdebug_*" when ".debug_*" is asked for) is unpacked on first use. */
bool binary_section(struct binary *binary, const char *name, struct section *out);
/* The first segment of a type, such as PT_GNU_EH_FRAME. */
bool binary_segment(const struct binary *binary, uint32_t type, struct section *out);

/* The whole file, and its tables of segments and sections (headers.h). */
struct bytes binary_bytes(const struct binary *binary);
const struct headers *binary_headers(const struct binary *binary);

/* False once the file is seen to have been rewritten in place. It makes no system call. */
bool binary_is_intact(const struct binary *binary);

/* Gives resident pages back to the kernel. Views stay valid. */
void binary_trim(struct binary *binary);
