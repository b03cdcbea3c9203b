/* Go's function table, .gopclntab, which survives stripping. Go 1.16 and later. */
#pragma once

#include "binary/binary.h"

struct go_table;

/* NULL if `binary` has no table that can be read; finding that out is cheap. The binary must
 * outlive the result. */
struct go_table *go_table_open(struct binary *binary);
void go_table_free(struct go_table *table);
DEFINE_AUTO(go_table, go_table_free);

struct go_function {
    const char *name; /* in the binary's mapping */
    uint64_t elf_address;
    uint64_t size;
    bool outermost;      /* nothing calls it: the first frame of a goroutine or a thread */
    bool switches_stack; /* it sets the stack pointer, so its frame size does not always hold */
};

bool go_table_function(const struct go_table *table, uint64_t elf_address, struct go_function *out);

/* How far the stack pointer is, at that instruction, below where it was on entry. */
bool go_table_frame_size(const struct go_table *table, uint64_t elf_address, uint32_t *out);

struct go_location {
    const char *function; /* both in the binary's mapping */
    const char *file;
    uint32_t line;
};

/* Where an instruction came from, innermost first: each was inlined into the next. Returns how many
 * there are. Inlined calls need Go 1.18; without them the one location is the innermost line. */
size_t go_table_locations(struct go_table *table, uint64_t elf_address, struct go_location *out,
                          size_t capacity);
