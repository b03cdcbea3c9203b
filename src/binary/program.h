/* A binary with all that its debug information says: functions, variables and types.
 * Only the units that are asked about are read. */
#pragma once

#include "binary/dwarf_scopes.h"
#include "binary/globals.h"
#include "binary/lines.h"
#include "binary/symbols.h"
#include "binary/variables.h"

struct program {
    struct binary *binary; /* relocated, if the one that was given was relocatable... */
    uint64_t bias;         /* ...which added this to its addresses */
    bool is_fixed;         /* loaded at its ELF addresses, so that its code can spell them out */
    struct dwarf_index *index;
    struct types *types;
    struct globals *globals;
    struct symbols *symbols;
    struct lines *lines;

    /* Private. */
    struct binary *debug_file, *relocated[2];
    struct dwarf_units *units;
    struct dwarf_scopes scopes;
    struct map signatures; /* by entry address */
};

/* `debug_file` may be NULL. Both files must outlive the result, as must what `search` points to. */
MUST_CHECK struct error *program_open(struct binary *binary, struct binary *debug_file,
                                      const struct debug_search *search, struct program **out);
void program_free(struct program *program);
DEFINE_AUTO(program, program_free);

/* Fills a zeroed `out` for the function that an address is in, if one is described. */
bool program_function(struct program *program, uint64_t elf_address, struct variables *out);

/* What is known of the function that `caller` calls. `target` is 0 for an indirect call. */
struct signature program_callee(struct program *program, const struct variables *caller,
                                uint64_t return_address, uint64_t target);

/* Gives the pages of debug information that were read back to the kernel. */
void program_trim(struct program *program);
