#include "binary/disassemble.h"

#include <Zydis/Zydis.h>
#include <elf.h>

bool can_disassemble(unsigned machine)
{
    return machine == EM_X86_64;
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

/* Lower-case hex without leading zeros, as addresses are written everywhere else. */
static void init_formatter(ZydisFormatter *formatter)
{
    static const ZydisFormatterProperty switched_off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE,
        ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING,
    };

    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < ARRAY_SIZE(switched_off); i++)
        ZydisFormatterSetProperty(formatter, switched_off[i], 0);
}

bool disassemble(struct bytes code, uint64_t elf_address, struct instruction *out)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    init_formatter(&formatter);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, out->text,
                                                    sizeof(out->text), elf_address, NULL))) {
        *out = (struct instruction){.length = 1, .text = "(bad)"};
        return false;
    }

    out->length = decoded.length;
    out->flow = flow_of(&decoded);
    out->has_target = decoded.raw.imm[0].is_relative;
    out->target = out->has_target ? elf_address + decoded.length + decoded.raw.imm[0].value.u : 0;
    return true;
}
