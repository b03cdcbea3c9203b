#include "binary/relocatable.h"

#include "base/affix.h"
#include "base/buffer.h"
#include "binary/headers.h"

#define MAX_FILE_SIZE GIB
#define MAX_SECTION_ALIGNMENT (64 * KIB)
#define UNDEFINED_BASE 0xffffffff80000000
#define UNDEFINED_SIZE (64 * KIB)
#define MAX_UNDEFINED ((RELOCATED_BASE - UNDEFINED_BASE) / UNDEFINED_SIZE)

struct linker {
    struct buffer image;
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    size_t count;
};

static void linker_free(struct linker *linker)
{
    buffer_free(&linker->image);
    free(linker->sections);
}

bool binary_is_relocatable(const struct binary *binary)
{
    struct cursor in = cursor_at(binary_bytes(binary), offsetof(Elf64_Ehdr, e_type));

    return cursor_u16(&in) == ET_REL;
}

/* The bytes of a section in the copy, until that next grows; NULL if they are not all there. */
static uint8_t *contents(const struct linker *linker, const Elf64_Shdr *section)
{
    if (section->sh_type == SHT_NOBITS || section->sh_offset > linker->image.size ||
        section->sh_size > linker->image.size - section->sh_offset)
        return NULL;
    return linker->image.data + section->sh_offset;
}

/* Relocations apply to a section as it is once unpacked. */
static void unpack_sections(struct linker *linker, struct binary *binary)
{
    for (size_t i = 0; i < linker->count; i++) {
        Elf64_Shdr *section = &linker->sections[i];
        struct section unpacked;

        if (!(section->sh_flags & SHF_COMPRESSED) || linker->image.size > MAX_FILE_SIZE ||
            !binary_section(binary, binary_headers(binary)->sections.items[i].name, &unpacked))
            continue;
        section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        section->sh_offset = linker->image.size;
        section->sh_size = unpacked.bytes.size;
        buffer_append(&linker->image, unpacked.bytes.data, unpacked.bytes.size);
    }
}

/* In the kernel's order as far as that matters: first the code that stays loaded. */
static void place_sections(struct linker *linker, const struct headers *headers)
{
    uint64_t address = RELOCATED_BASE;

    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < linker->count; i++) {
            Elf64_Shdr *section = &linker->sections[i];
            uint64_t alignment = MIN(MAX(section->sh_addralign, 1), MAX_SECTION_ALIGNMENT);
            bool is_lasting_code = (section->sh_flags & SHF_EXECINSTR) &&
                                   !starts_with(headers->sections.items[i].name, ".init");

            if (!(section->sh_flags & SHF_ALLOC) || is_lasting_code != (pass == 0))
                continue;
            section->sh_addr = address + -address % alignment;
            address = section->sh_addr + section->sh_size;
        }
    }
}

static void place_symbols(struct linker *linker, const Elf64_Shdr *table)
{
    uint8_t *data = contents(linker, table);
    size_t undefined = 0;
    Elf64_Sym symbol;

    for (size_t i = 1; data && i < table->sh_size / sizeof(symbol); i++) {
        memcpy(&symbol, data + i * sizeof(symbol), sizeof(symbol));
        if (symbol.st_shndx == SHN_UNDEF && undefined < MAX_UNDEFINED) {
            symbol.st_value = UNDEFINED_BASE + undefined++ * UNDEFINED_SIZE;
            symbol.st_size = UNDEFINED_SIZE;
            symbol.st_shndx = SHN_ABS;
            symbol.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
        } else if (symbol.st_shndx < linker->count) {
            symbol.st_value += linker->sections[symbol.st_shndx].sh_addr;
        }
        memcpy(data + i * sizeof(symbol), &symbol, sizeof(symbol));
    }
}

static void apply(const Elf64_Rela *relocation, uint64_t symbol, const Elf64_Shdr *section,
                  uint8_t *data)
{
    unsigned type = ELF64_R_TYPE(relocation->r_info);
    bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32 || type == R_X86_64_PC64;
    size_t size = type == R_X86_64_64 || type == R_X86_64_PC64 ? 8 : 4;
    uint64_t value = symbol + relocation->r_addend;

    if (is_relative)
        value -= section->sh_addr + relocation->r_offset;
    else if (type != R_X86_64_64 && type != R_X86_64_32 && type != R_X86_64_32S)
        return;
    if (section->sh_size >= size && relocation->r_offset <= section->sh_size - size)
        memcpy(data + relocation->r_offset, &value, size);
}

static void apply_all(struct linker *linker, const Elf64_Shdr *list)
{
    if (list->sh_link >= linker->count || list->sh_info >= linker->count)
        return;

    const Elf64_Shdr *table = &linker->sections[list->sh_link];
    const Elf64_Shdr *target = &linker->sections[list->sh_info];
    const uint8_t *entries = contents(linker, list), *symbols = contents(linker, table);
    uint8_t *data = contents(linker, target);
    Elf64_Rela relocation;
    Elf64_Sym symbol;

    for (size_t i = 0; entries && symbols && data && i < list->sh_size / sizeof(relocation); i++) {
        memcpy(&relocation, entries + i * sizeof(relocation), sizeof(relocation));
        if (ELF64_R_SYM(relocation.r_info) >= table->sh_size / sizeof(symbol))
            continue;
        memcpy(&symbol, symbols + ELF64_R_SYM(relocation.r_info) * sizeof(symbol), sizeof(symbol));
        apply(&relocation, symbol.st_value, target, data);
    }
}

/* Appends new tables of sections and segments, and points the header at them. */
static void write_headers(struct linker *linker)
{
    Elf64_Ehdr *header = &linker->header;

    while (linker->image.size % 8)
        buffer_append(&linker->image, "", 1);
    header->e_type = ET_EXEC;
    header->e_shoff = linker->image.size;
    buffer_append(&linker->image, linker->sections, linker->count * sizeof(Elf64_Shdr));

    header->e_phoff = linker->image.size;
    header->e_phentsize = sizeof(Elf64_Phdr);
    header->e_phnum = 0;
    for (const Elf64_Shdr *each = linker->sections; each < linker->sections + linker->count;
         each++) {
        Elf64_Phdr segment = {PT_LOAD,       PF_R,          each->sh_offset, each->sh_addr,
                              each->sh_addr, each->sh_size, each->sh_size,   1};

        if ((each->sh_flags & SHF_ALLOC) && contents(linker, each)) {
            buffer_append(&linker->image, &segment, sizeof(segment));
            header->e_phnum++;
        }
    }
    /* NOLINTNEXTLINE(*.NonNullParamChecker): the image starts with the old header */
    memcpy(linker->image.data, header, sizeof(*header));
}

struct error *binary_relocate(struct binary *binary, struct binary **out)
{
    const struct headers *headers = binary_headers(binary);
    struct bytes file = binary_bytes(binary);
    SCOPED(linker_free) struct linker linker = {.count = headers->sections.count};
    struct cursor in = cursor_over(file);

    if (file.size > MAX_FILE_SIZE)
        return error_new("%s is a relocatable file of more than 1 GiB", binary_path(binary));
    cursor_read(&in, &linker.header, sizeof(linker.header));
    in = cursor_at(file, linker.header.e_shoff);
    linker.sections = xcalloc(linker.count + 1, sizeof(Elf64_Shdr));
    cursor_read(&in, linker.sections, linker.count * sizeof(Elf64_Shdr));
    if (cursor_failed(&in) || !headers->is_64_bit || !linker.count)
        return error_new("%s has a damaged table of sections", binary_path(binary));

    buffer_append(&linker.image, file.data, file.size);
    unpack_sections(&linker, binary);
    place_sections(&linker, headers);
    for (size_t i = 0; i < linker.count; i++) {
        if (linker.sections[i].sh_type == SHT_SYMTAB)
            place_symbols(&linker, &linker.sections[i]);
    }
    for (size_t i = 0; i < linker.count; i++) {
        if (linker.sections[i].sh_type == SHT_RELA)
            apply_all(&linker, &linker.sections[i]);
    }
    write_headers(&linker);
    return binary_open_memory(buffer_bytes(&linker.image), binary_path(binary), out);
}
