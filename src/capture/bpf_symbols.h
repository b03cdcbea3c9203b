/* Asking the kernel for the name of an address, one at a time.
 *
 * A profile needs a few thousand of the kernel's 100,000 names, and to read them all from
 * /proc/kallsyms takes more CPU time than the rest of starting up. */
#pragma once

#include "process/kernel_frames.h"

struct bpf_symbols;

/* NULL if the program cannot be loaded. */
struct bpf_symbols *bpf_symbols_new(void);
void bpf_symbols_free(struct bpf_symbols *symbols);

/* Accepts NULL, for which the result is zeroed. */
struct kernel_describer bpf_symbols_describer(struct bpf_symbols *symbols);
