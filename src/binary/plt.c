#include "binary/plt.h"

#include "base/affix.h"
#include "binary/symbol_table.h"

static const struct section_header *plt_section_at(const struct headers *headers,
                                                   uint64_t elf_address)
{
    vector_for_each (section, &headers->sections) {
        if (elf_address - section->elf_address < section->bytes.size &&
            (section->flags & SHF_EXECINSTR) &&
            (starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0))
            return section;
    }
    return NULL;
}

static bool skip_opcode(struct cursor *in, const char *opcode)
{
    size_t length = strlen(opcode);
    bool matches = in->left >= length && memcmp(in->next, opcode, length) == 0;

    if (matches)
        cursor_skip(in, length);
    return matches;
}

/* "jmp *DISPLACEMENT(%rip)", with or without the "bnd" prefix. */
static bool read_jump(struct cursor *in, int32_t *displacement)
{
    if (!skip_opcode(in, "\xff\x25") && !skip_opcode(in, "\xf2\xff\x25"))
        return false;
    *displacement = cursor_u32(in);
    return !cursor_failed(in);
}

/* sh_entsize is often missing. A short stub is a jump padded to 8 bytes; all others take 16. */
static uint64_t x86_stub_size(const struct section_header *section)
{
    struct cursor in = cursor_over(section->bytes);
    int32_t displacement;

    if (read_jump(&in, &displacement) && (skip_opcode(&in, "\x66\x90") || skip_opcode(&in, "\x90")))
        return 8;
    return 16;
}

static bool x86_relocation(const struct binary *binary, struct cursor code, uint64_t end_address,
                           Elf64_Rela *out)
{
    int32_t displacement;

    skip_opcode(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (skip_opcode(&code, "\x41\xbb"))     /* mold's "mov $INDEX, %r11d" */
        cursor_u32(&code);
    if (read_jump(&code, &displacement))
        return relocation_at(binary, end_address - code.left + displacement, out);

    /* With branch tracking, the half of a stub that binds lazily stands alone: "push $INDEX". */
    const struct section_header *table = headers_find_section(binary_headers(binary), ".rela.plt");
    if (!table || !skip_opcode(&code, "\x68"))
        return false;

    struct cursor in = cursor_at(table->bytes, cursor_u32(&code) * sizeof(*out));
    cursor_read(&in, out, sizeof(*out));
    return !cursor_failed(&in) && !cursor_failed(&code);
}

static bool x86_find(const struct binary *binary, const struct section_header *section,
                     uint64_t elf_address, struct plt_stub *out, Elf64_Rela *relocation)
{
    uint64_t size = x86_stub_size(section);
    uint64_t offset = (elf_address - section->elf_address) / size * size;
    struct cursor in = cursor_at(section->bytes, offset);

    *out = (struct plt_stub){section->elf_address + offset, size};
    return x86_relocation(binary, cursor_take(&in, size), out->elf_address + size, relocation);
}

static uint32_t word_at(const struct section_header *section, uint64_t elf_address)
{
    struct cursor in = cursor_at(section->bytes, elf_address - section->elf_address);

    return cursor_u32(&in);
}

/* A stub is "[bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716;] br x17". */
static bool arm64_find(const struct binary *binary, const struct section_header *section,
                       uint64_t elf_address, struct plt_stub *out, Elf64_Rela *relocation)
{
    const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
    uint64_t at = (elf_address & -4) + (word_at(section, elf_address & -4) == bti_c ? 4 : 0);

    while ((word_at(section, at) & 0x9f00001f) != 0x90000010 && at + 16 > elf_address)
        at -= 4;

    uint32_t adrp = word_at(section, at), ldr = word_at(section, at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return false;

    uint64_t start = word_at(section, at - 4) == bti_c ? at - 4 : at;
    uint64_t end = word_at(section, at + 12) == br_x17 ? at + 16 : at + 20;
    int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    *out = (struct plt_stub){start, end - start};
    return elf_address < end &&
           relocation_at(binary, (at & -4096) + pages * 4096 + (ldr >> 10 & 0xfff) * 8, relocation);
}

bool plt_find(const struct binary *binary, uint64_t elf_address, struct plt_stub *out)
{
    const struct section_header *section = plt_section_at(binary_headers(binary), elf_address);
    bool is_arm64 = binary_machine(binary) == EM_AARCH64;
    Elf64_Rela relocation;

    if (!section || (!is_arm64 && binary_machine(binary) != EM_X86_64) ||
        !(is_arm64 ? arm64_find : x86_find)(binary, section, elf_address, out, &relocation))
        return false;
    if (ELF64_R_TYPE(relocation.r_info) == (is_arm64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE))
        out->resolver = relocation.r_addend;
    else
        out->symbol_index = ELF64_R_SYM(relocation.r_info);
    return out->resolver || out->symbol_index;
}
