#include "layout/operation.h"

#include <Zydis/Zydis.h>

static uint8_t register_number(ZydisRegister reg)
{
    static const uint8_t by_encoding[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);

    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? by_encoding[whole - ZYDIS_REGISTER_RAX]
               : OPERAND_NONE;
}

static uint16_t register_bit(uint8_t number)
{
    return is_register(number) ? 1U << number : 0;
}

static enum opcode opcode_by_category(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return OP_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return OP_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return OP_JUMP;
    case ZYDIS_CATEGORY_RET:
        return OP_RETURN;
    case ZYDIS_CATEGORY_CMOV:
        return OP_SELECT;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
        return OP_NOP;
    default:
        return OP_OTHER;
    }
}

static enum opcode opcode_of(const ZydisDecodedInstruction *decoded)
{
    static const uint8_t by_mnemonic[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
        [ZYDIS_MNEMONIC_MOV] = OP_MOVE,        [ZYDIS_MNEMONIC_MOVSXD] = OP_EXTEND,
        [ZYDIS_MNEMONIC_CDQE] = OP_EXTEND,     [ZYDIS_MNEMONIC_LEA] = OP_ADDRESS,
        [ZYDIS_MNEMONIC_ADD] = OP_ADD,         [ZYDIS_MNEMONIC_INC] = OP_ADD,
        [ZYDIS_MNEMONIC_SUB] = OP_SUBTRACT,    [ZYDIS_MNEMONIC_DEC] = OP_SUBTRACT,
        [ZYDIS_MNEMONIC_IMUL] = OP_MULTIPLY,   [ZYDIS_MNEMONIC_SHL] = OP_MULTIPLY,
        [ZYDIS_MNEMONIC_NEG] = OP_MULTIPLY,    [ZYDIS_MNEMONIC_AND] = OP_AND,
        [ZYDIS_MNEMONIC_OR] = OP_SET_BITS,     [ZYDIS_MNEMONIC_XOR] = OP_SET_BITS,
        [ZYDIS_MNEMONIC_SHR] = OP_SHIFT_RIGHT, [ZYDIS_MNEMONIC_SAR] = OP_SHIFT_RIGHT,
        [ZYDIS_MNEMONIC_XCHG] = OP_EXCHANGE,   [ZYDIS_MNEMONIC_TEST] = OP_TEST,
        [ZYDIS_MNEMONIC_CMP] = OP_COMPARE,     [ZYDIS_MNEMONIC_PUSH] = OP_PUSH,
        [ZYDIS_MNEMONIC_PUSHFQ] = OP_PUSH,     [ZYDIS_MNEMONIC_POP] = OP_POP,
        [ZYDIS_MNEMONIC_POPFQ] = OP_POP,       [ZYDIS_MNEMONIC_LEAVE] = OP_LEAVE,
        [ZYDIS_MNEMONIC_UD2] = OP_TRAP,        [ZYDIS_MNEMONIC_INT3] = OP_TRAP,
    };

    return by_mnemonic[decoded->mnemonic] ?: opcode_by_category(decoded);
}

static void read_memory(struct operation *out, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *mem = &operand->mem;
    bool accesses = mem->type != ZYDIS_MEMOP_TYPE_AGEN && out->opcode != OP_NOP;
    bool is_relative = mem->base == ZYDIS_REGISTER_RIP;

    out->memory = (struct memory_operand){
        .displacement = (uint64_t)mem->disp.value + (is_relative ? out->address + out->length : 0),
        .base = is_relative ? BASE_REGISTER_IMAGE : register_number(mem->base),
        .index = register_number(mem->index),
        .scale = mem->scale,
        .segment = mem->segment == ZYDIS_REGISTER_FS   ? SEGMENT_THREAD
                   : mem->segment == ZYDIS_REGISTER_GS ? SEGMENT_CPU
                                                       : SEGMENT_NONE,
        .size = decoded->meta.category == ZYDIS_CATEGORY_PREFETCH ? 1 : MAX(operand->size / 8, 1),
        .reads = accesses && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ),
        .writes = accesses && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE),
        .is_atomic = (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK) || out->opcode == OP_EXCHANGE,
        .is_repeated = decoded->meta.category == ZYDIS_CATEGORY_STRINGOP,
    };
    out->read |= register_bit(out->memory.base) | register_bit(out->memory.index);
}

/* Returns what kind of operand it is. */
static uint8_t read_operand(struct operation *out, const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        uint8_t number = register_number(operand->reg.value);

        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            out->read |= register_bit(number);
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            out->written |= register_bit(number);
        return number;
    }
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->immediate = operand->imm.value.s;
        if (operand->imm.is_relative)
            out->target = out->address + out->length + operand->imm.value.u;
        return OPERAND_IMMEDIATE;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || touches_memory(out) ||
        (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
         decoded->meta.category != ZYDIS_CATEGORY_STRINGOP))
        return OPERAND_NONE;
    read_memory(out, decoded, operand);
    return OPERAND_MEMORY;
}

static void use_immediate(struct operation *out, int64_t immediate)
{
    out->source = OPERAND_IMMEDIATE;
    out->immediate = immediate;
}

/* Rewrites an instruction's many forms as one. */
static void normalise(struct operation *out, const ZydisDecodedInstruction *decoded)
{
    ZydisMnemonic mnemonic = decoded->mnemonic;

    if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC) {
        use_immediate(out, 1);
    } else if (mnemonic == ZYDIS_MNEMONIC_XOR && out->source == out->destination) {
        out->opcode = OP_MOVE;
        out->read = 0;
        use_immediate(out, 0);
    } else if (mnemonic == ZYDIS_MNEMONIC_NEG) {
        out->source = out->destination;
        out->immediate = -1;
    } else if (mnemonic == ZYDIS_MNEMONIC_SHL && out->source == OPERAND_IMMEDIATE &&
               (uint64_t)out->immediate < 31) {
        out->source = out->destination;
        out->immediate = (int64_t)1 << out->immediate;
    } else if (out->opcode == OP_MULTIPLY && decoded->operand_count_visible != 3) {
        out->opcode = OP_OTHER;
    } else if (out->opcode == OP_PUSH || out->opcode == OP_CALL || out->opcode == OP_JUMP) {
        out->source = decoded->operand_count_visible ? out->destination : OPERAND_NONE;
        out->destination = OPERAND_NONE;
    }
}

struct operation operation_decode(struct bytes code, uint64_t elf_address)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct operation out = {
        .address = elf_address,
        .memory = {.base = OPERAND_NONE, .index = OPERAND_NONE},
        .length = 1,
        .opcode = OP_TRAP,
        .destination = OPERAND_NONE,
        .source = OPERAND_NONE,
    };

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)))
        return out;

    out.length = decoded.length;
    out.opcode = opcode_of(&decoded);
    out.width = decoded.operand_count ? operands[0].size / 8 : 0;
    for (size_t i = 0; i < decoded.operand_count && out.opcode != OP_NOP; i++) {
        uint8_t operand = read_operand(&out, &decoded, &operands[i]);

        if (i == 0)
            out.destination = operand;
        if (i == 1)
            out.source = operand;
    }
    normalise(&out, &decoded);
    return out;
}
