/* From a thread's registers and stack bytes to its return addresses. */
#pragma once

#include "unwind/table.h"

/* One executable mapping of a process. */
struct code_region {
    uint64_t start; /* run-time addresses */
    uint64_t end;
    uint64_t bias;              /* run-time address minus ELF address */
    struct unwind_table *table; /* NULL for generated code, which is walked by frame pointer */
    void *owner;                /* the caller's */
};

/* Sorted by address, and not overlapping. */
struct code_map {
    const struct code_region *regions;
    size_t count;
};

const struct code_region *code_map_find(struct code_map map, uint64_t runtime_address);

struct unwound_frame {
    uint64_t runtime_address;
    const struct code_region *region; /* NULL only for a leaf that is in no known mapping */
    bool is_return;                   /* the address follows a call */
};

enum unwind_end {
    UNWIND_WHOLE,        /* at the entry of the thread, fiber or goroutine */
    UNWIND_OUT_OF_STACK, /* it needed bytes that were not copied */
    UNWIND_LOST,         /* no rule, or one that led nowhere */
    UNWIND_TOO_DEEP,
};

struct unwind_result {
    size_t count;
    enum unwind_end end;
    uint64_t last_sp; /* the stack pointer of the last frame */
};

/* Holds a cache of rules, of fixed size. It belongs to one thread. */
struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(unwinder, unwinder_free);

/* Walks the stack, leaf first. It allocates nothing and reads no binary for addresses that are in
 * the cache. The frames that it found are valid however the walk ended. */
struct unwind_result unwind_stack(struct unwinder *unwinder, struct code_map map,
                                  const struct thread_image *thread, struct unwound_frame *frames,
                                  size_t max_frames);
