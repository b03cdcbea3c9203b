#include "binary/unpack.h"

#include <elf.h>
#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/buffer.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* Debug information shrinks by 3 to 15 times; only small sections do much better. */
#define MAX_RATIO 32
#define ALWAYS_ALLOWED_SIZE (16 * MIB)
#define MAX_SECTION_SIZE (4 * GIB - 1)
#define MAX_XZ_SIZE (64 * MIB)
#define MAX_XZ_DECODER_MEMORY (80 * MIB) /* enough for "xz -9" */

static uint64_t size_limit(size_t packed_size, uint64_t ceiling)
{
    return MIN(ALWAYS_ALLOWED_SIZE + MAX_RATIO * packed_size, ceiling);
}

/* Inflating the C library's debug information is most of a short report, and libdeflate does it in
 * a third of zlib's time. */
static bool inflate_exactly(struct cursor in, uint8_t *data, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && libdeflate_zlib_decompress(inflater, in.next, in.left, data, size,
                                                       NULL) == LIBDEFLATE_SUCCESS;

    libdeflate_free_decompressor(inflater);
    return done;
}

static bool unpack(uint32_t method, struct cursor in, uint64_t size, struct image *out)
{
    if (cursor_failed(&in) || size == 0 || size > size_limit(in.left, MAX_SECTION_SIZE))
        return false;

    AUTO_FREE uint8_t *data = malloc(size + 1);
    if (!data)
        return false;
    if (!(method == ELFCOMPRESS_ZLIB && inflate_exactly(in, data, size)) &&
        !(method == ELFCOMPRESS_ZSTD && ZSTD_decompress(data, size, in.next, in.left) == size))
        return false;
    data[size] = 0;
    *out = (struct image){{TAKE(data), size}};
    return true;
}

bool unpack_section(struct bytes packed, bool is_64_bit, struct image *out)
{
    struct cursor in = cursor_over(packed);

    if (is_64_bit) {
        Elf64_Chdr header;

        cursor_read(&in, &header, sizeof(header));
        return unpack(header.ch_type, in, header.ch_size, out);
    }

    Elf32_Chdr header;
    cursor_read(&in, &header, sizeof(header));
    return unpack(header.ch_type, in, header.ch_size, out);
}

bool unpack_zdebug(struct bytes packed, struct image *out)
{
    struct cursor in = cursor_over(packed);
    char magic[4];

    cursor_read(&in, magic, sizeof(magic));
    uint64_t size = be64toh(cursor_u64(&in));
    return memcmp(magic, "ZLIB", sizeof(magic)) == 0 && unpack(ELFCOMPRESS_ZLIB, in, size, out);
}

bool unpack_xz(struct bytes packed, struct image *out)
{
    SCOPED(lzma_end) lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
    SCOPED(buffer_free) struct buffer plain = {0};
    uint64_t limit = size_limit(packed.size, MAX_XZ_SIZE);
    lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_DECODER_MEMORY, 0);

    while (status == LZMA_OK && plain.size < limit) {
        stream.avail_out = 64 * KIB;
        stream.next_out = buffer_reserve(&plain, stream.avail_out);
        status = lzma_code(&stream, LZMA_FINISH);
        plain.size = stream.total_out;
    }
    if (status != LZMA_STREAM_END)
        return false;
    buffer_text(&plain);
    *out = (struct image){{TAKE(plain.data), plain.size}};
    return true;
}
