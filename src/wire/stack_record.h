/* What the BPF program writes to its ring. This header is also compiled for BPF.
 *
 * A sample is one record, or several from one CPU if its stack does not fit in one:
 *
 *     first:  wire_header, wire_sample, kernel addresses, pieces
 *     others: wire_header, pieces
 *
 * A piece is a wire_piece and its bytes. Every part is a multiple of 8 bytes long. */
#pragma once

#include <linux/types.h>

#define WIRE_VERSION 1

#define WIRE_MAX_STACK_BYTES (1 << 20)
#define WIRE_MAX_KERNEL_FRAMES 127
#define WIRE_REGISTER_COUNT 17

/* How much is copied of a stack whose end cannot be found, until the unwinder knows better. */
#define WIRE_DEFAULT_STACK_BOUND (64 << 10)

enum wire_header_flags {
    WIRE_FIRST = 1 << 0,
    WIRE_LAST = 1 << 1,
};

struct wire_header {
    __u16 version;
    __u16 flags;
    __u32 cpu;
};

enum wire_sample_flags {
    WIRE_USER = 1 << 0,    /* the registers are set */
    WIRE_32_BIT = 1 << 1,  /* but no stack was copied */
    WIRE_BOUNDED = 1 << 2, /* the copy ended at a bound, and not at the stack's known end */
    WIRE_GO = 1 << 3,      /* `goroutine` is set, or zero if there is none */
};

struct wire_goroutine {
    __u64 stack_low;
    __u64 stack_high;
    __u64 saved_sp;
    __u64 saved_pc;
};

struct wire_sample {
    __u64 time_ns;
    __u64 weight;
    __u64 cgroup_id;
    __u32 pid;
    __u32 tid;
    __u16 event;
    __u16 flags;
    __u32 kernel_count;
    __u64 registers[WIRE_REGISTER_COUNT]; /* in DWARF's order */
    struct wire_goroutine goroutine;
};

struct wire_piece {
    __u64 address;
    __u64 size;
};
