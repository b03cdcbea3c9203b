/* Applying a row of call frame information in full: every register, and DWARF expressions. */
#pragma once

#include "unwind/cfi.h"

enum evaluation {
    EVALUATED,
    EVALUATION_NEEDS_REGISTER, /* one that is not known */
    EVALUATION_NEEDS_STACK,    /* bytes that were not copied */
    EVALUATION_INVALID,
};

/* Turns `registers` into the caller's. It fails, and changes nothing, only if the stack pointer or
 * the return address cannot be had; other registers just become unknown. */
enum evaluation evaluate_row(const struct cfi_row *row, const struct stack_copy *stack,
                             struct registers *registers);

/* Whether a register's save slot has been popped. Compilers leave its rule in force until the
 * function returns, and the slot is then below the part of the stack that is copied. */
static inline bool slot_is_popped(uint64_t slot, uint64_t sp)
{
    return sp - slot - 1 < 128;
}
