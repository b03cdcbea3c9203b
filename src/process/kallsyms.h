/* The functions of the running kernel, its modules and its BPF programs. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"

struct kallsyms_entry {
    uint64_t address;
    uint32_t name;   /* an offset into `names`; 0 for data, which only ends the function before */
    uint16_t module; /* an id in `module_names`; 0 is the kernel itself */
    uint16_t rank;   /* among the names of one address, the lowest is used */
};

/* A zeroed one is empty. */
struct kallsyms {
    VECTOR(struct kallsyms_entry) entries;
    struct buffer names;
    struct string_table module_names;
    uint64_t text_start, text_end; /* of the kernel itself */
};

/* Takes the next stretch of /proc/kallsyms, and returns how much of it was whole lines. */
size_t kallsyms_add_lines(struct kallsyms *table, struct bytes text);
/* Call it once, after the last line. */
void kallsyms_sort(struct kallsyms *table);

enum kallsyms_extent {
    KALLSYMS_ALL,
    KALLSYMS_START, /* enough for `text_start` */
};

/* Does both for /proc/kallsyms. The table stays empty if that is hidden or unreadable. */
void kallsyms_load(struct kallsyms *table, enum kallsyms_extent extent);
void kallsyms_free(struct kallsyms *table);

/* Whether an address is in the kernel's own text, which never changes. */
bool kallsyms_is_core(const struct kallsyms *table, uint64_t address);

struct kernel_symbol {
    const char *name;
    const char *module; /* "" for the kernel itself */
};

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_symbol *out);
