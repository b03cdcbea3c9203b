/* Decoding x86-64 instructions. */
#pragma once

#include "base/cursor.h"

enum instruction_flow {
    FLOW_NEXT, /* carries on with the following instruction */
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_RETURN,
};

struct instruction {
    size_t length;
    enum instruction_flow flow;
    bool has_target; /* a direct call, jump or branch */
    uint64_t target; /* an ELF address */
    char text[128];  /* Intel syntax, with absolute addresses: "call 0x1130" */
};

/* Whether disassemble() reads the code of this binary_machine(). */
bool can_disassemble(unsigned machine);

/* Decodes the instruction that `code` starts with, which lies at `elf_address`. If there is none,
 * returns false and describes one byte as "(bad)", so that a listing can carry on. */
bool disassemble(struct bytes code, uint64_t elf_address, struct instruction *out);
