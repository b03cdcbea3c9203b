#include "store/chunk.h"

#include <errno.h>
#include <xxhash.h>
#include <zstd.h>

/* A shorter run does not repay a zstd frame and entropy tables of its own. */
#define MIN_RUN_BYTES 512

void chunk_body_break(struct chunk_body *body)
{
    size_t previous = body->breaks.count ? body->breaks.items[body->breaks.count - 1] : 0;

    if (body->bytes.size - previous >= MIN_RUN_BYTES)
        vector_push(&body->breaks, body->bytes.size);
}

void chunk_body_free(struct chunk_body *body)
{
    buffer_free(&body->bytes);
    vector_free(&body->breaks);
}

static struct error *out_of_memory(void)
{
    return error_with_code(error_new("no memory for compression"), ENOMEM);
}

static struct error *compress_run(struct chunk_packer *packer, const uint8_t *data, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    size_t packed =
        ZSTD_compress2(packer->compressor, buffer_reserve(&packer->output, room), room, data, size);

    if (ZSTD_isError(packed))
        return error_new("cannot compress: %s", ZSTD_getErrorName(packed));
    packer->output.size += packed;
    return NULL;
}

struct error *chunk_pack(struct chunk_packer *packer, struct chunk_body *body,
                         struct chunk_header *header, struct bytes *out)
{
    if (body->bytes.size > MAX_CHUNK_BYTES)
        return error_new("a chunk of %zu bytes is too large", body->bytes.size);
    packer->compressor = packer->compressor ?: ZSTD_createCCtx();
    if (!packer->compressor)
        return out_of_memory();

    /* Names and call chains repeat, which repays a search. Samples are mostly noise. */
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel,
                           header->kind == CHUNK_DICTIONARY ? 5 : 1);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_hashLog, 14);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_chainLog, 14);

    size_t start = 0;
    packer->output.size = 0;
    vector_push(&body->breaks, body->bytes.size);
    vector_for_each (end, &body->breaks) {
        if (*end > start)
            TRY(compress_run(packer, body->bytes.data + start, *end - start));
        start = *end;
    }

    *out = buffer_bytes(&packer->output);
    header->size = body->bytes.size;
    header->checksum = XXH3_64bits(out->data, out->size);
    body->bytes.size = body->breaks.count = 0;
    return NULL;
}

struct error *chunk_unpack(struct chunk_packer *packer, const struct chunk_header *header,
                           struct bytes packed, struct bytes *out)
{
    if ((uint64_t)header->checksum != XXH3_64bits(packed.data, packed.size))
        return error_new("its checksum is wrong");
    if ((uint64_t)header->size > MAX_CHUNK_BYTES)
        return error_new("it is larger than a chunk can be");
    packer->decompressor = packer->decompressor ?: ZSTD_createDCtx();
    if (!packer->decompressor)
        return out_of_memory();

    packer->output.size = 0;
    uint8_t *data = buffer_reserve(&packer->output, header->size);
    size_t size =
        ZSTD_decompressDCtx(packer->decompressor, data, header->size, packed.data, packed.size);
    if (size != (size_t)header->size)
        return error_new("it does not decompress to its stated size");
    *out = (struct bytes){data, size};
    return NULL;
}

void chunk_packer_free(struct chunk_packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->decompressor);
    buffer_free(&packer->output);
    *packer = (struct chunk_packer){0};
}

uint64_t chunk_header_hash(uint64_t previous, const struct chunk_header *header)
{
    _Static_assert(sizeof(*header) == 7 * sizeof(int64_t), "the header is hashed as it lies");
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

    return XXH3_64bits_withSeed(header, sizeof(*header), previous);
}
