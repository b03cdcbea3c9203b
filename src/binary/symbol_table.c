#include "binary/symbol_table.h"

/* The bytes that a tag of the dynamic segment points to. */
static struct bytes dynamic_bytes(const struct binary *binary, int64_t tag)
{
    struct section dynamic = {0};

    binary_segment(binary, PT_DYNAMIC, &dynamic);
    for (struct cursor in = cursor_over(dynamic.bytes);;) {
        Elf64_Dyn entry;

        cursor_read(&in, &entry, sizeof(entry));
        if (entry.d_tag == DT_NULL)
            return (struct bytes){0};
        if (entry.d_tag == tag)
            return binary_bytes_at(binary, entry.d_un.d_ptr);
    }
}

/* Nothing records this number, but the last chain of the hash table ends at the last symbol. */
static uint64_t count_by_gnu_hash(struct bytes hash_table)
{
    struct cursor in = cursor_over(hash_table);
    uint32_t bucket_count = cursor_u32(&in);
    uint32_t first_hashed = cursor_u32(&in);
    uint64_t filter_words = cursor_u32(&in);
    uint64_t last = 0;

    cursor_skip(&in, sizeof(uint32_t) + filter_words * sizeof(uint64_t));
    while (bucket_count-- && in.left) {
        uint32_t chain_start = cursor_u32(&in);

        last = MAX(last, chain_start);
    }
    if (last < first_hashed)
        return 0;

    cursor_skip(&in, (last - first_hashed) * sizeof(uint32_t));
    while (in.left && !(cursor_u32(&in) & 1))
        last++;
    return cursor_failed(&in) ? 0 : last + 1;
}

static void find_by_dynamic_segment(const struct binary *binary, struct symbol_table *table)
{
    struct cursor chain_count = cursor_at(dynamic_bytes(binary, DT_HASH), sizeof(uint32_t));
    uint64_t count =
        cursor_u32(&chain_count) ?: count_by_gnu_hash(dynamic_bytes(binary, DT_GNU_HASH));
    struct cursor symbols = cursor_over(dynamic_bytes(binary, DT_SYMTAB));

    table->symbols = cursor_bytes(&symbols, count * sizeof(Elf64_Sym));
    table->strings = dynamic_bytes(binary, DT_STRTAB);
}

struct symbol_table symbol_table_of(const struct binary *binary, uint32_t type)
{
    const struct headers *headers = binary_headers(binary);
    struct symbol_table table = {headers};

    vector_for_each (section, &headers->sections) {
        const struct section_header *strings = headers_section_at(headers, section->link);

        if (section->type == type && strings)
            return (struct symbol_table){headers, section->bytes, strings->bytes};
    }
    if (type == SHT_DYNSYM && !headers->sections.count && headers->is_64_bit)
        find_by_dynamic_segment(binary, &table);
    return table;
}

bool symbol_table_get(const struct symbol_table *table, uint64_t index, Elf64_Sym *out)
{
    if (table->headers->is_64_bit) {
        struct cursor in = cursor_at(table->symbols, index * sizeof(*out));

        cursor_read(&in, out, sizeof(*out));
        return !cursor_failed(&in);
    }

    Elf32_Sym narrow;
    struct cursor in = cursor_at(table->symbols, index * sizeof(narrow));
    cursor_read(&in, &narrow, sizeof(narrow));
    *out = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
    return !cursor_failed(&in);
}

const char *symbol_table_string(const struct symbol_table *table, uint32_t offset)
{
    return offset < table->strings.size ? (const char *)table->strings.data + offset : "";
}

bool relocation_at(const struct binary *binary, uint64_t elf_address, Elf64_Rela *out)
{
    const struct headers *headers = binary_headers(binary);

    /* Backwards, because linkers put the many relative relocations before those of functions. */
    for (size_t i = headers->sections.count; headers->is_64_bit && i--;) {
        const struct section_header *section = &headers->sections.items[i];

        if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
            continue;
        for (size_t index = section->bytes.size / sizeof(*out); index--;) {
            memcpy(out, section->bytes.data + index * sizeof(*out), sizeof(*out));
            if (out->r_offset == elf_address)
                return true;
        }
    }
    return false;
}
