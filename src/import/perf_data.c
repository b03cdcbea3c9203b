/* perf.data: a header, then records. A file has sections before and after its records that describe
 * them; a pipe says the same in records of their own. With -z, runs of records are wrapped in
 * others that hold the pieces of one zstd stream. */
#include <inttypes.h>
#include <zstd.h>

#include "import/forecast.h"
#include "import/format.h"
#include "import/perf_packed.h"
#include "import/perf_queue.h"
#include "import/perf_replay.h"
#include "import/unpack.h"

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define SECTION_BYTES 16
#define MAX_SECTION_BYTES (64 * MIB)
#define UNPACK_STEP_BYTES (256 * KIB)

struct perf_reader {
    struct input *input;
    struct builder *builder;
    struct perf_header header;
    struct perf_origin origin;
    struct perf_queue queue;
    struct perf_replay *replay;
    uint64_t record_count;
    ZSTD_DCtx *zstd;
    struct buffer unpacked; /* the start of a record that the next piece will complete */
    uint64_t unpacked_bytes;
    struct forecast forecast;
};

struct section_place {
    uint64_t offset, size;
};

static void perf_reader_free(struct perf_reader *reader)
{
    perf_replay_free(reader->replay);
    perf_queue_free(&reader->queue);
    perf_header_free(&reader->header);
    ZSTD_freeDCtx(reader->zstd);
    buffer_free(&reader->unpacked);
    forecast_free(&reader->forecast);
}

static bool recognise(struct bytes head)
{
    return head.size >= 8 &&
           (memcmp(head.data, MAGIC, 8) == 0 || memcmp(head.data, SWAPPED_MAGIC, 8) == 0);
}

static struct error *damaged(struct error *error)
{
    return error->hint ? error : error_with_hint(error, "copy the file again, or record again");
}

static struct section_place field_section(struct fields *fields)
{
    struct section_place place = {field_u64(fields)};

    place.size = field_u64(fields);
    return place;
}

/* Replaces what `out` holds. False if the section is not all there. */
static bool read_section(struct perf_reader *reader, struct section_place place, struct buffer *out)
{
    out->size = 0;
    if (place.size <= MAX_SECTION_BYTES)
        input_read_at(reader->input, place.offset, place.size, out);
    return out->size == place.size;
}

static struct error *read_events(struct perf_reader *reader, struct section_place place,
                                 uint64_t entry_size)
{
    SCOPED(buffer_free) struct buffer table = {0}, ids = {0};
    uint64_t id_bytes = 0;

    if (entry_size <= SECTION_BYTES || !read_section(reader, place, &table))
        return error_new("its list of events is damaged");

    for (struct cursor in = cursor_over(buffer_bytes(&table)); in.left >= entry_size;) {
        struct bytes attr = cursor_bytes(&in, entry_size - SECTION_BYTES);
        struct fields rest = {cursor_take(&in, SECTION_BYTES), reader->header.swapped};

        if (!read_section(reader, field_section(&rest), &ids) ||
            (id_bytes += ids.size) > MAX_SECTION_BYTES)
            return error_new("its list of events is damaged");
        TRY(perf_header_add_event(&reader->header, attr, buffer_bytes(&ids)));
    }
    return NULL;
}

/* The bitmap is of longs, and a 32-bit big-endian machine's come out with their halves exchanged.
 * Every file has a host name, which shows whether they did. */
static uint64_t read_feature_bits(struct fields *fields)
{
    uint64_t bits = field_u64(fields);

    return fields->swapped && !(bits & 1 << FEATURE_HOSTNAME) ? bits << 32 | bits >> 32 : bits;
}

/* A table follows the records, with a place for each section that the bitmap has. */
static void read_features(struct perf_reader *reader, uint64_t bits, uint64_t table_offset)
{
    SCOPED(buffer_free) struct buffer table = {0}, section = {0};
    struct section_place place = {table_offset,
                                  SECTION_BYTES * (uint64_t)__builtin_popcountll(bits)};
    bool is_whole = read_section(reader, place, &table);
    struct fields fields = fields_over(buffer_bytes(&table), reader->header.swapped);

    for (; bits; bits &= bits - 1) {
        int feature = __builtin_ctzll(bits);

        place = field_section(&fields);
        if (!perf_feature_is_read(feature))
            continue;
        if (read_section(reader, place, &section))
            perf_header_add_feature(&reader->header, feature, buffer_bytes(&section));
        else
            is_whole = false;
    }
    if (!is_whole)
        builder_warn(reader->builder,
                     "its end is missing, and with it build ids and events' names");
}

/* Leaves the input at the first record, and says where the last ends. */
static struct error *read_header(struct perf_reader *reader, uint64_t *out_end)
{
    struct bytes head = input_peek(reader->input, FILE_HEADER_BYTES);
    struct fields fields = {cursor_at(head, 8), memcmp(head.data, MAGIC, 8) != 0};
    uint64_t header_size = field_u64(&fields);

    reader->header.swapped = fields.swapped;
    *out_end = UINT64_MAX;
    if (header_size == PIPE_HEADER_BYTES) {
        input_skip(reader->input, PIPE_HEADER_BYTES);
        return NULL;
    }

    uint64_t entry_size = field_u64(&fields);
    struct section_place events = field_section(&fields), records = field_section(&fields);
    cursor_skip(&fields.in, SECTION_BYTES); /* no longer used */
    uint64_t features = header_size >= FILE_HEADER_BYTES ? read_feature_bits(&fields) : 0;
    if (cursor_failed(&fields.in) || records.offset < PIPE_HEADER_BYTES ||
        records.size > UINT64_MAX - records.offset)
        return error_new("its header is damaged");

    TRY(read_events(reader, events, entry_size));
    if (records.size) {
        *out_end = records.offset + records.size;
        read_features(reader, features, *out_end);
    } else {
        builder_warn(reader->builder, "perf did not finish it, so it has no build ids");
    }
    if (reader->header.is_split)
        return error_with_hint(error_new("its samples are in the other files of its folder"),
                               "pipe in the output of 'perf script -i FOLDER'");
    input_skip(reader->input, records.offset);
    return NULL;
}

static struct error *replay_ready_records(struct perf_reader *reader)
{
    struct perf_entry entry;

    for (struct bytes record; (record = perf_queue_take(&reader->queue)).size;)
        if (perf_decode(&reader->header, record, &entry))
            TRY(perf_replay_add(reader->replay, &entry));
    return NULL;
}

static struct error *take_kernel_record(struct perf_reader *reader, struct bytes record)
{
    struct perf_entry entry;

    if (!reader->header.events.count || !perf_decode(&reader->header, record, &entry)) {
        builder_skip(reader->builder, "record", "with a malformed body", reader->record_count);
        return NULL;
    }
    /* What perf writes of the state at the start has no time. */
    if (!entry.time && entry.type != PERF_RECORD_LOST_SAMPLES)
        return perf_replay_add(reader->replay, &entry);
    perf_queue_add(&reader->queue, entry.time ?: reader->queue.latest, record);
    return replay_ready_records(reader);
}

static struct error *take_event(struct perf_reader *reader, struct fields body)
{
    struct fields attr = body;

    cursor_skip(&attr.in, 4); /* its type */

    struct bytes bytes = cursor_bytes(&body.in, field_u32(&attr) ?: PERF_ATTR_SIZE_VER0);
    struct error *error =
        perf_header_add_event(&reader->header, bytes, cursor_bytes(&body.in, body.in.left));
    return error ? damaged(error) : NULL;
}

/* Any record but one that wraps others, or that more bytes follow. */
static struct error *take_record(struct perf_reader *reader, struct bytes record)
{
    struct fields body = fields_over(record, reader->header.swapped);
    uint32_t type = field_record_header(&body).type;

    reader->record_count++;
    if (perf_type_is_read(type))
        return take_kernel_record(reader, record);
    if (type == RECORD_ATTR)
        return take_event(reader, body);
    if (type == RECORD_END_OF_ROUND)
        perf_queue_end_round(&reader->queue);
    else
        perf_header_add_record(&reader->header, record);
    return NULL;
}

static struct record_header header_of(const struct perf_reader *reader, struct bytes bytes)
{
    struct fields fields = fields_over(bytes, reader->header.swapped);

    return field_record_header(&fields);
}

static struct error *take_unpacked_records(struct perf_reader *reader)
{
    struct buffer *unpacked = &reader->unpacked;
    struct cursor in = cursor_over(buffer_bytes(unpacked));

    while (in.left >= RECORD_HEADER_BYTES) {
        uint16_t size = header_of(reader, (struct bytes){in.next, in.left}).size;

        if (size < RECORD_HEADER_BYTES)
            return damaged(error_new("a compressed record has no size"));
        if (size > in.left)
            break;
        TRY(take_record(reader, cursor_bytes(&in, size)));
    }
    memmove(unpacked->data, in.next, in.left);
    unpacked->size = in.left;
    return NULL;
}

static void start_unpacking(struct perf_reader *reader)
{
    reader->forecast = forecast_start(reader->input);
    reader->zstd = ZSTD_createDCtx();
    if (!reader->zstd)
        abort(); /* out of memory */
}

/* `offset` is how far the input has been unpacked. */
static struct error *check_unpacked_size(struct perf_reader *reader, uint64_t offset)
{
    const uint64_t limit = MAX_UNPACKED_BYTES;
    struct input *again =
        forecast_take_if_large(&reader->forecast, offset, reader->unpacked_bytes, limit);
    uint64_t foreseen =
        again ? measure_packed(perf_packed_stream(again, reader->header.swapped), limit) : 0;

    if (MAX(foreseen, reader->unpacked_bytes) <= limit)
        return NULL;
    return error_with_hint(unpacked_too_large(limit),
                           "record without -z, or pipe in the output of 'perf script'");
}

static struct error *take_compressed(struct perf_reader *reader, struct bytes piece)
{
    ZSTD_inBuffer from = {piece.data, piece.size};
    ZSTD_outBuffer to;

    do {
        to = (ZSTD_outBuffer){buffer_reserve(&reader->unpacked, UNPACK_STEP_BYTES),
                              UNPACK_STEP_BYTES};

        size_t status = ZSTD_decompressStream(reader->zstd, &to, &from);
        if (ZSTD_isError(status))
            return damaged(
                error_new("its compressed records are damaged: %s", ZSTD_getErrorName(status)));
        reader->unpacked.size += to.pos;
        reader->unpacked_bytes += to.pos;
        TRY(check_unpacked_size(reader, reader->input->offset + from.pos));
        TRY(take_unpacked_records(reader));
        TRY(input_tick(reader->input));
    } while (from.pos < from.size || to.pos == to.size);
    return NULL;
}

/* Gives the number of bytes that follow the record, and belong to it. */
static struct error *take_outer_record(struct perf_reader *reader, struct bytes record,
                                       uint64_t *out_extra)
{
    struct fields body = fields_over(record, reader->header.swapped);

    *out_extra = 0;
    switch (field_record_header(&body).type) {
    case RECORD_COMPRESSED:
    case RECORD_COMPRESSED_2:
        return take_compressed(reader, perf_packed_piece(record, reader->header.swapped));
    case RECORD_TRACING_DATA:
        *out_extra = field_u32(&body);
        return NULL;
    case RECORD_AUX_TRACE:
        *out_extra = field_u64(&body);
        builder_warn(reader->builder, "its hardware trace is not decoded; 'perf inject --itrace' "
                                      "turns that into samples");
        return NULL;
    default:
        return take_record(reader, record);
    }
}

static struct error *read_records(struct perf_reader *reader, uint64_t end)
{
    struct input *input = reader->input;

    while (input->offset < end) {
        struct bytes bytes = input_peek(input, RECORD_HEADER_BYTES);
        struct record_header header = header_of(reader, bytes);
        uint16_t size = header.size;
        uint64_t extra;

        if (!bytes.size && end == UINT64_MAX)
            break;
        if (!reader->zstd && perf_type_is_packed(header.type))
            start_unpacking(reader);
        if (size < RECORD_HEADER_BYTES || (bytes = input_peek(input, size)).size < size) {
            builder_warn(reader->builder, "it is %s at byte %" PRIu64 "; what came before is read",
                         bytes.size >= MAX(size, RECORD_HEADER_BYTES) ? "damaged" : "cut short",
                         input->offset);
            break;
        }
        TRY(take_outer_record(reader, (struct bytes){bytes.data, size}, &extra));
        input_skip(input, size);
        input_skip(input, extra);
    }
    perf_queue_end(&reader->queue);
    return replay_ready_records(reader);
}

static struct error *read_perf_data(struct input *input, const struct import_options *options,
                                    struct builder *builder)
{
    SCOPED(perf_reader_free) struct perf_reader reader = {input, builder};
    uint64_t end;

    reader.origin = (struct perf_origin){&reader.header, &options->search, options->describer,
                                         input_written_ns(input)};
    reader.replay = perf_replay_new(&reader.origin, builder);

    struct error *error = read_header(&reader, &end);
    if (error)
        return damaged(error);
    TRY(read_records(&reader, end));
    if (!reader.header.events.count)
        return damaged(error_new("it describes no event"));
    return perf_replay_finish(reader.replay);
}

const struct import_format perf_data_format = {"perf.data", recognise, read_perf_data};
