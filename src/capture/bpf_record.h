/* Putting the BPF program's records back together as raw samples. A zeroed assembler is empty. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "process/raw_sample.h"
#include "wire/stack_record.h"

/* Every other page of the largest stack, and some to spare. */
#define MAX_STACK_PIECES 160

struct bpf_assembler {
    struct map unfinished; /* by CPU: buffers that hold a sample's records so far */
    struct buffer finished;
    struct stack_piece pieces[MAX_STACK_PIECES];
};

struct bpf_sample {
    struct raw_sample raw;
    bool is_bounded; /* see WIRE_BOUNDED */
};

/* Takes the next record, which is 8-byte aligned. True if that completes a sample, which then
 * points into the record or the assembler until the next call. */
bool bpf_assembler_add(struct bpf_assembler *assembler, struct bytes record,
                       struct bpf_sample *out);

void bpf_assembler_free(struct bpf_assembler *assembler);
