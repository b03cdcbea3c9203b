#include "import/perf_packed.h"

#include "import/perf_fields.h"
#include "import/perf_header.h"

struct joiner {
    struct input input;
    bool swapped;
};

bool perf_type_is_packed(uint32_t type)
{
    return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED_2;
}

struct bytes perf_packed_piece(struct bytes record, bool swapped)
{
    struct fields body = fields_over(record, swapped);
    bool is_padded = field_record_header(&body).type == RECORD_COMPRESSED_2;
    uint64_t size = is_padded ? field_u64(&body) : body.in.left;

    return cursor_bytes(&body.in, size);
}

static struct error *pull(struct input *input, uint8_t *out, size_t size, size_t *out_size)
{
    bool swapped = container_of(input, struct joiner, input)->swapped;

    for (*out_size = 0; !*out_size;) {
        struct fields start = fields_over(input_peek(input->below, RECORD_HEADER_BYTES), swapped);
        struct record_header header = field_record_header(&start);
        struct bytes record = input_peek(input->below, header.size);

        if (header.size < RECORD_HEADER_BYTES || header.size > MIN(record.size, size))
            break;
        record.size = header.size;

        struct bytes piece = perf_packed_piece(record, swapped);
        if (perf_type_is_packed(header.type) && piece.size)
            memcpy(out, piece.data, *out_size = piece.size);
        input_skip(input->below, record.size);
    }
    return NULL;
}

static void close_joiner(struct input *input)
{
    free(container_of(input, struct joiner, input));
}

struct input *perf_packed_stream(struct input *records, bool swapped)
{
    struct joiner *joiner = NEW(struct joiner);

    *joiner = (struct joiner){{pull, close_joiner, records}, swapped};
    return &joiner->input;
}
