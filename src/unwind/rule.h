/* How to get from one instruction's frame to its caller's, in the eight bytes that are cached. */
#pragma once

#include "base/compiler.h"

enum rule_kind {
    RULE_NONE,      /* nothing can be said */
    RULE_SP,        /* CFA = stack pointer + cfa_offset; the return address is just below it */
    RULE_FP,        /* the same, from the frame pointer */
    RULE_OUTERMOST, /* the entry of a thread, fiber or goroutine */
    RULE_FULL_ROW,  /* too much for eight bytes: evaluate the call frame information */
    RULE_SIGNAL,    /* the kernel's signal frame is at the stack pointer */
    RULE_GO_SWITCH, /* RULE_SP, but on the goroutine's stack, which the thread may have left */
    RULE_GO_GROWTH, /* the goroutine is suspended in its caller's prologue, or is gone */
};

enum rule_flags {
    RULE_FROM_CFI = 1 << 0,    /* a full row is to be had */
    RULE_INFERRED = 1 << 1,    /* no table vouches for it, so its result has to be checked */
    RULE_AFTER_CALL = 1 << 2,  /* the address is one that a call would return to */
    RULE_TRAMPOLINE = 1 << 3,  /* it is returned to, though no call comes before it */
    RULE_INTERRUPTED = 1 << 4, /* its caller was interrupted, rather than making a call */
    RULE_GO_FRAMED = 1 << 5,   /* Go, and linked into the chain of frame pointers */
};

struct rule {
    int32_t cfa_offset;
    int16_t fp_offset; /* from the CFA to the caller's saved frame pointer; 0 if it is unchanged */
    uint8_t kind;
    uint8_t flags;
};

#define FRAME_POINTER_RULE \
    ((struct rule){.kind = RULE_FP, .cfa_offset = 16, .fp_offset = -16, .flags = RULE_INFERRED})
