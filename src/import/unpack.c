#include "import/unpack.h"

#include <errno.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/affix.h"
#include "import/forecast.h"
#include "import/gzip_size.h"

#define GZIP_MAGIC "\x1f\x8b\x08"

struct unpacker {
    struct input input;
    uint64_t size, limit;
    bool at_end; /* of one compressed stream; another may follow, as after `cat a.gz b.gz` */
    struct forecast forecast;
    z_stream gzip;
    ZSTD_DCtx *zstd; /* NULL for gzip */
};

struct error *unpacked_too_large(uint64_t limit)
{
    struct error *error = error_new("it unpacks to more than %g GiB", (double)limit / GIB);

    return error_with_hint(error_with_code(error, EFBIG),
                           "unpack it first, or record for a shorter time");
}

static bool is_gzip(struct input *input)
{
    return bytes_start_with(input_peek(input, strlen(GZIP_MAGIC)), GZIP_MAGIC);
}

/* It may start with a frame that is to be skipped, as pzstd writes. */
static bool is_zstd(struct input *input)
{
    struct cursor head = cursor_over(input_peek(input, sizeof(uint32_t)));
    uint32_t magic = cursor_u32(&head);

    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static struct error *damaged(const char *cause)
{
    return error_with_hint(error_new("its compressed data is damaged: %s", cause),
                           "copy the file again");
}

static struct error *step_gzip(struct unpacker *unpacker, ZSTD_inBuffer *from, ZSTD_outBuffer *to)
{
    z_stream *stream = &unpacker->gzip;

    if (unpacker->at_end)
        inflateReset(stream);
    stream->next_in = from->src;
    stream->avail_in = MIN(from->size, UINT_MAX);
    stream->next_out = to->dst;
    stream->avail_out = to->size;

    int status = inflate(stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return damaged(stream->msg ?: zError(status));
    from->pos = MIN(from->size, UINT_MAX) - stream->avail_in;
    to->pos = to->size - stream->avail_out;
    unpacker->at_end = status == Z_STREAM_END;
    return NULL;
}

static struct error *step_zstd(struct unpacker *unpacker, ZSTD_inBuffer *from, ZSTD_outBuffer *to)
{
    size_t status = ZSTD_decompressStream(unpacker->zstd, to, from);

    unpacker->at_end = status == 0;
    return ZSTD_isError(status) ? damaged(ZSTD_getErrorName(status)) : NULL;
}

static struct error *pull(struct input *input, uint8_t *out, size_t size, size_t *out_size)
{
    struct unpacker *unpacker = container_of(input, struct unpacker, input);
    ZSTD_outBuffer to = {out, size};

    TRY(input_tick(input));
    while (!to.pos) {
        struct bytes packed = input_peek(input->below, 1);
        ZSTD_inBuffer from = {packed.data, packed.size};

        /* Tapes and some servers pad with zeros. */
        if (unpacker->at_end && (!packed.size || !packed.data[0]))
            break;
        TRY((unpacker->zstd ? step_zstd : step_gzip)(unpacker, &from, &to));
        if (!from.pos && !to.pos && !unpacker->at_end)
            return damaged("it ends too soon");
        input_skip(input->below, from.pos);
    }
    unpacker->size += to.pos;
    *out_size = to.pos;

    uint64_t limit = MIN(unpacker->limit, input->refused_past ?: UINT64_MAX);
    struct input *again =
        forecast_take_if_large(&unpacker->forecast, input->below->offset, unpacker->size, limit);
    if (again)
        input->known_size = measure_packed(again, limit);
    return MAX(unpacker->size, input->known_size) > unpacker->limit
               ? unpacked_too_large(unpacker->limit)
               : NULL;
}

static void close_unpacker(struct input *input)
{
    struct unpacker *unpacker = container_of(input, struct unpacker, input);

    if (unpacker->zstd)
        ZSTD_freeDCtx(unpacker->zstd);
    else
        inflateEnd(&unpacker->gzip);
    forecast_free(&unpacker->forecast);
    free(unpacker);
}

static struct unpacker *unpacker_new(struct input *input, uint64_t limit)
{
    const int gzip_window_bits = 16 + MAX_WBITS;
    struct unpacker *unpacker = NEW(struct unpacker);

    *unpacker = (struct unpacker){{pull, close_unpacker, input}, .limit = limit};
    if (is_zstd(input))
        unpacker->zstd = ZSTD_createDCtx();
    if (is_zstd(input) ? !unpacker->zstd : inflateInit2(&unpacker->gzip, gzip_window_bits) != Z_OK)
        abort(); /* out of memory */
    return unpacker;
}

/* What the first frame says that it holds, as one made of a whole file does; or 0. */
static uint64_t stated_size(struct input *zstd)
{
    const size_t longest_header = 18;
    struct bytes head = input_peek(zstd, longest_header);
    uint64_t size = ZSTD_getFrameContentSize(head.data, head.size);

    return size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR ? 0 : size;
}

uint64_t measure_packed(struct input *taken, uint64_t limit)
{
    AUTO(input) struct input *input = taken;

    if (is_gzip(input))
        return gzip_size(input, limit);
    if (!is_zstd(input))
        return 0;
    input = &unpacker_new(input, UINT64_MAX)->input;
    input_skip(input, limit + 1);
    return input->offset;
}

struct input *input_unpacked(struct input *input, uint64_t limit)
{
    if (!is_gzip(input) && !is_zstd(input))
        return input;

    struct unpacker *unpacker = unpacker_new(input, limit);
    unpacker->input.known_size = unpacker->zstd ? stated_size(input) : 0;
    unpacker->forecast = forecast_start(input);
    return &unpacker->input;
}
