#include "synthetic.h"

#include <elf.h>

struct binary *binary_with_section(const char *name, uint64_t flags, struct bytes contents)
{
    struct start {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[3];
        char names[64];
    } start = {
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(struct start, segment),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1,
                   .e_shoff = offsetof(struct start, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .segment = {.p_type = PT_LOAD, .p_offset = sizeof(start), .p_filesz = contents.size},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct start, names),
                        .sh_size = sizeof(start.names)},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_flags = flags,
                        .sh_offset = sizeof(start),
                        .sh_size = contents.size},
    };
    SCOPED(buffer_free) struct buffer file = {0};
    struct binary *binary;

    strncpy(start.names + 1, name, sizeof(start.names) - 2);
    buffer_append(&file, &start, sizeof(start));
    buffer_append(&file, contents.data, contents.size);
    if (!succeeded(binary_open_memory(buffer_bytes(&file), name, &binary)))
        abort();
    return binary;
}

static void put(struct buffer *out, uint64_t value, size_t size)
{
    buffer_append(out, &value, size);
}

static void put_function(struct buffer *out, int minor)
{
    size_t word = minor < 18 ? 8 : 4;
    uint64_t entry = minor < 18 ? SYNTHETIC_GO_TEXT : 0;
    /* Name, arguments, deferred calls; frame sizes, files, lines; other tables, first file. */
    const uint32_t fields[] = {0, 0, 0, 1, 6, 9, 0, 0};

    put(out, entry, word);
    put(out, 3 * word, word);
    put(out, entry + 64, word);

    put(out, entry, word);
    buffer_append(out, fields, sizeof(fields));
    if (minor >= 20)
        put(out, 10, 4);
    buffer_append(out, (uint8_t[]){0, 2 /* it writes the stack pointer */, 0, 0}, 4);
}

struct buffer synthetic_go_table(int minor)
{
    static const uint8_t runs[] = {0, 2, 4, 48, 28, 0, 2, 32, 0, 22, 4, 4, 28, 0};
    const struct bytes parts[] = {
        {(const uint8_t *)"main.only", 10},
        {(const uint8_t[4]){0}, 4},
        {(const uint8_t *)"/src/only.go", 13},
        {runs, sizeof(runs)},
    };
    struct buffer out = {0};

    put(&out, minor < 18 ? 0xfffffffa : minor < 20 ? 0xfffffff0 : 0xfffffff1, 4);
    buffer_append(&out, (uint8_t[]){0, 0, 1, 8}, 4);
    put(&out, 1, 8);
    put(&out, 1, 8);
    if (minor >= 18)
        put(&out, SYNTHETIC_GO_TEXT, 8);

    size_t offset = out.size + 5 * 8;
    for (size_t i = 0; i < ARRAY_SIZE(parts); offset += parts[i++].size)
        put(&out, offset, 8);
    put(&out, offset, 8);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        buffer_append(&out, parts[i].data, parts[i].size);
    put_function(&out, minor);
    return out;
}
