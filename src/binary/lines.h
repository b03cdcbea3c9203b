/* Source lines and inlined calls, from DWARF or from Go's table. */
#pragma once

#include "binary/debug_file.h"

struct lines;

/* NULL if neither file has line information. Either may be NULL; both must outlive the result.
 * `search` finds dwz's shared files and split units; it is copied, but its descriptor and notifier
 * are used on later calls. */
struct lines *lines_open(struct binary *binary, struct binary *debug_file,
                         const struct debug_search *search);
void lines_free(struct lines *lines);
DEFINE_AUTO(lines, lines_free);

struct source_location {
    const char *function; /* as function_name() gives it, or NULL; see below */
    const char *file;     /* with its compilation directory, or NULL */
    uint32_t line;        /* or 0 */
};

/* Where DWARF has no mangled name, as for GCC's lambdas and file-local templates, `function` is put
 * together from its scopes and can be spelt differently from the symbol. A C function has its name
 * in the source, which is not always the alias that it is exported as. */

/* The deepest chain of inlined calls that is reported. */
#define MAX_INLINE_DEPTH 64

/* Where the instruction came from, outermost first: out[0] is the function that it is in, and each
 * later one was inlined into the one before, at that one's line. Returns how many there are, 0 if
 * the address is not described. The strings last as long as `lines`. */
size_t lines_find(struct lines *lines, uint64_t elf_address,
                  struct source_location out[MAX_INLINE_DEPTH]);

/* The same, but the files and lines may be left out, which saves unpacking the line tables.
 * If this is called first, lines_find() gives none either. */
size_t lines_find_functions(struct lines *lines, uint64_t elf_address,
                            struct source_location out[MAX_INLINE_DEPTH]);
