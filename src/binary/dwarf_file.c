#include "binary/dwarf_file.h"

#include <stdio.h>

#include "binary/headers.h"

#define MAX_SECTIONS 15

/* An ELF file of nothing but section headers. The contents are attached once libelf has read it. */
struct outline {
    Elf64_Ehdr header;
    Elf64_Shdr sections[MAX_SECTIONS];
    char names[MAX_SECTIONS * 32];
};

struct dwarf_file {
    struct outline outline;
    struct bytes contents[MAX_SECTIONS];
    Elf *elf;
    Dwarf *dwarf;
};

static void add_section(struct dwarf_file *file, const char *name, struct bytes contents)
{
    struct outline *outline = &file->outline;
    size_t name_room = sizeof(outline->names) / MAX_SECTIONS;
    size_t index = outline->header.e_shnum;

    if (!contents.size)
        return;
    snprintf(outline->names + index * name_room, name_room, "%s", name);
    outline->sections[index] =
        (Elf64_Shdr){.sh_name = index * name_room, .sh_type = SHT_PROGBITS, .sh_size = 1};
    file->contents[index] = contents;
    outline->header.e_shnum++;
}

static void add_sections(struct dwarf_file *file, struct binary *binary, const char *const *names)
{
    struct section section;

    for (; *names; names++) {
        if (binary_section(binary, *names, &section))
            add_section(file, *names, section.bytes);
    }
}

static struct dwarf_file *new_file(const struct binary *binary)
{
    struct dwarf_file *file = NEW(struct dwarf_file);

    file->outline.header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = binary_machine(binary),
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct outline, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2,
        .e_shstrndx = 1,
    };
    file->outline.sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct outline, names),
        .sh_size = sizeof(file->outline.names),
    };
    return file;
}

static bool begin(struct dwarf_file *file)
{
    file->elf = elf_memory((char *)&file->outline, sizeof(file->outline));
    for (size_t i = 2; i < file->outline.header.e_shnum; i++) {
        Elf_Data *data = elf_getdata(elf_getscn(file->elf, i), NULL);

        if (!data)
            return false;
        data->d_buf = (void *)file->contents[i].data;
        data->d_size = file->contents[i].size;
    }
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf;
}

struct dwarf_file *dwarf_file_open(struct binary *binary, enum dwarf_detail detail)
{
    static const char *const names[] = {
        ".debug_info", ".debug_abbrev", ".debug_str",      ".debug_line_str", ".debug_str_offsets",
        ".debug_addr", ".debug_ranges", ".debug_rnglists", ".debug_aranges",  NULL,
    };
    static const char *const more[] = {".debug_loc", ".debug_loclists", ".debug_types", NULL};
    _Static_assert(ARRAY_SIZE(names) + 1 + ARRAY_SIZE(more) <= MAX_SECTIONS,
                   "the outline is too small");
    AUTO(dwarf_file) struct dwarf_file *file = new_file(binary);

    add_sections(file, binary, names);
    if (detail != DWARF_FUNCTIONS)
        add_sections(file, binary, (const char *const[]){".debug_line", NULL});
    if (detail == DWARF_VARIABLES)
        add_sections(file, binary, more);
    return begin(file) ? TAKE(file) : NULL;
}

struct dwarf_file *dwarf_file_open_split(struct binary *binary, enum dwarf_detail detail,
                                         struct bytes addresses, struct bytes ranges)
{
    static const char *const names[] = {
        ".debug_info.dwo",        ".debug_abbrev.dwo",   ".debug_str.dwo",
        ".debug_str_offsets.dwo", ".debug_rnglists.dwo", NULL,
    };
    static const char *const more[] = {".debug_loc.dwo", ".debug_loclists.dwo", NULL};
    AUTO(dwarf_file) struct dwarf_file *file = new_file(binary);

    add_sections(file, binary, names);
    if (detail == DWARF_VARIABLES)
        add_sections(file, binary, more);
    add_section(file, ".debug_addr.dwo", addresses);
    add_section(file, ".debug_ranges.dwo", ranges);
    return begin(file) ? TAKE(file) : NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file);
}

Dwarf *dwarf_file_handle(const struct dwarf_file *file)
{
    return file->dwarf;
}
