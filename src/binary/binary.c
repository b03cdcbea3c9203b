#include "binary/binary.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <xxhash.h>

#include "base/affix.h"
#include "binary/headers.h"
#include "binary/image.h"
#include "binary/unpack.h"

#define HASHED_END_SIZE (2 * MIB)

/* A few bytes as they were at opening, which another build would not have in the same place. */
struct witness {
    struct bytes place;
    uint8_t copy[64];
};

struct unpacked_section {
    const struct section_header *header;
    struct image image; /* empty if it is damaged */
};

struct binary {
    char *path;
    char id[BINARY_ID_SIZE];
    struct image image;
    struct headers headers;
    VECTOR(struct unpacked_section) unpacked;
    struct witness witnesses[3];
    size_t witness_count;
};

void binary_format_id(struct bytes build_id, char out[BINARY_ID_SIZE])
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < MIN(build_id.size, BINARY_ID_SIZE / 2); i++) {
        *out++ = digits[build_id.data[i] >> 4];
        *out++ = digits[build_id.data[i] & 0xf];
    }
    *out = '\0';
}

static void identify_by_content(struct binary *binary)
{
    struct bytes file = binary->image.bytes;
    size_t head = MIN(file.size, HASHED_END_SIZE);
    size_t tail = MIN(file.size - head, HASHED_END_SIZE);

    XXH64_hash_t hash = XXH3_64bits_withSeed(file.data, head, file.size);
    binary_trim(binary);
    hash = XXH3_64bits_withSeed(file.data + file.size - tail, tail, hash);
    binary_trim(binary);
    snprintf(binary->id, sizeof(binary->id), "xxh:%016llx", (unsigned long long)hash);
}

static void add_witness(struct binary *binary, struct bytes bytes, size_t offset)
{
    struct witness *witness = &binary->witnesses[binary->witness_count++];
    struct cursor in = cursor_at(bytes, offset);

    witness->place = cursor_bytes(&in, MIN(in.left, sizeof(witness->copy)));
    if (witness->place.size)
        memcpy(witness->copy, witness->place.data, witness->place.size);
    else
        binary->witness_count--;
}

static void identify(struct binary *binary)
{
    struct bytes file = binary->image.bytes;
    struct bytes build_id = headers_build_id(&binary->headers);

    add_witness(binary, file, 0);
    if (build_id.size) {
        add_witness(binary, build_id, 0);
        binary_format_id(build_id, binary->id);
        return;
    }

    struct bytes code = binary_bytes_at(binary, binary->headers.entry);
    add_witness(binary, code, code.size / 2);
    add_witness(binary, file, file.size / 2);
    identify_by_content(binary);
}

/* Takes over `image`, even on failure. */
static struct error *open_image(struct image image, int fd, const char *path, struct binary **out)
{
    AUTO(binary) struct binary *binary = NEW(struct binary);

    binary->path = xstrdup(path);
    binary->image = image;
    TRY(headers_read(image.bytes, fd, path, &binary->headers));
    identify(binary);
    *out = TAKE(binary);
    return NULL;
}

struct error *binary_open_fd(int fd, const char *path, enum binary_storage storage,
                             struct binary **out)
{
    struct image image;

    if (storage == BINARY_COPIED) {
        TRY(image_read(fd, path, &image));
        return open_image(image, -1, path, out);
    }
    TRY(image_map(fd, path, &image));
    return open_image(image, fd, path, out);
}

struct error *binary_open_memory(struct bytes image, const char *path, struct binary **out)
{
    return open_image(image_copy(image), -1, path, out);
}

struct error *binary_open_vdso(struct binary **out)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!header)
        return error_new("this kernel maps no vDSO");

    /* The kernel maps the whole file, which ends with its section headers. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return binary_open_memory((struct bytes){(const uint8_t *)header, size}, "[vdso]", out);
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    vector_for_each (section, &binary->unpacked)
        image_free(&section->image);
    vector_free(&binary->unpacked);
    headers_free(&binary->headers);
    image_free(&binary->image);
    free(binary->path);
    free(binary);
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

const char *binary_id(const struct binary *binary)
{
    return binary->id;
}

unsigned binary_machine(const struct binary *binary)
{
    return binary->headers.machine;
}

uint64_t binary_entry(const struct binary *binary)
{
    return binary->headers.entry;
}

struct bytes binary_bytes(const struct binary *binary)
{
    return binary->image.bytes;
}

const struct headers *binary_headers(const struct binary *binary)
{
    return &binary->headers;
}

/* How likely an executable mapping is to be of this segment; 0 if they share no byte. Neighbours
 * can share a page of the file, so overlapping is not enough to tell. */
static int mapping_fit(const struct segment_header *segment, uint64_t file_offset, uint64_t size)
{
    uint64_t page_size = getpagesize();
    uint64_t start = segment->file_offset;
    uint64_t end = start + segment->bytes.size;

    if (segment->type != PT_LOAD || start == end || end <= file_offset ||
        (start > file_offset && start - file_offset >= size))
        return 0;

    bool executable = segment->flags & PF_X;
    bool same_first_page = start - file_offset < page_size;
    bool same_last_page = file_offset + size - end < page_size;
    return 1 + 4 * executable + 2 * same_first_page + same_last_page;
}

bool binary_mapping_address(const struct binary *binary, uint64_t file_offset, uint64_t size,
                            uint64_t *elf_address)
{
    int best_fit = 0;

    vector_for_each (segment, &binary->headers.segments) {
        int fit = mapping_fit(segment, file_offset, size);

        if (fit > best_fit) {
            best_fit = fit;
            *elf_address = segment->elf_address - segment->file_offset + file_offset;
        }
    }
    return best_fit > 0;
}

struct bytes binary_bytes_at(const struct binary *binary, uint64_t elf_address)
{
    vector_for_each (segment, &binary->headers.segments) {
        uint64_t offset = elf_address - segment->elf_address;

        if (segment->type == PT_LOAD && offset < segment->bytes.size)
            return (struct bytes){segment->bytes.data + offset, segment->bytes.size - offset};
    }
    return (struct bytes){0};
}

static struct bytes unpack_once(struct binary *binary, const struct section_header *header)
{
    vector_for_each (section, &binary->unpacked) {
        if (section->header == header)
            return section->image.bytes;
    }

    struct unpacked_section section = {header};
    if (header->flags & SHF_COMPRESSED)
        unpack_section(header->bytes, binary->headers.is_64_bit, &section.image);
    else
        unpack_zdebug(header->bytes, &section.image);
    vector_push(&binary->unpacked, section);
    return section.image.bytes;
}

bool binary_section(struct binary *binary, const char *name, struct section *out)
{
    const struct section_header *header = headers_find_section(&binary->headers, name);
    bool packed = header && (header->flags & SHF_COMPRESSED);

    if (!header && starts_with(name, ".debug_")) {
        AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);

        header = headers_find_section(&binary->headers, old_name);
        packed = true;
    }
    if (!header)
        return false;

    *out =
        (struct section){packed ? unpack_once(binary, header) : header->bytes, header->elf_address};
    return out->bytes.size > 0;
}

bool binary_segment(const struct binary *binary, uint32_t type, struct section *out)
{
    vector_for_each (segment, &binary->headers.segments) {
        if (segment->type == type) {
            *out = (struct section){segment->bytes, segment->elf_address};
            return segment->bytes.size > 0;
        }
    }
    return false;
}

bool binary_is_intact(const struct binary *binary)
{
    for (size_t i = 0; i < binary->witness_count; i++) {
        const struct witness *witness = &binary->witnesses[i];

        if (memcmp(witness->place.data, witness->copy, witness->place.size) != 0)
            return false;
    }
    return true;
}

void binary_trim(struct binary *binary)
{
    image_trim(&binary->image);
}
