#include "store/tally.h"

#include "store/sample_codec.h"

#define STATE_SHIFT 32
#define EVENT_SHIFT 36
#define TASK_SHIFT 40
#define FIELD_MASK 15
/* Three varints. */
#define MAX_ROW_BYTES 30

_Static_assert(MAX_EVENTS <= FIELD_MASK + 1 && STATE_COUNT <= FIELD_MASK + 1, "they fit in a key");

/* Packs rows that come in order, adding up those with one key. */
struct packer {
    struct buffer out;
    uint64_t key, unit;
    struct tally_row held; /* none if its count is 0 */
};

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    return out;
}

static inline void pack_held(struct packer *packer)
{
    struct tally_row row = packer->held;

    if (!row.count)
        return;
    if (unlikely(packer->out.capacity - packer->out.size < MAX_ROW_BYTES))
        buffer_reserve(&packer->out, MAX_ROW_BYTES);

    uint8_t *out = packer->out.data + packer->out.size;
    uint64_t excess = weight_to_excess(&packer->unit, row.weight, row.count);
    out = put_varint(out, row.key - packer->key);
    out = put_varint(out, (uint64_t)row.count << 1 | !!excess);
    if (excess)
        out = put_varint(out, excess);
    packer->out.size = out - packer->out.data;
    packer->key = row.key;
}

static inline void pack(struct packer *packer, struct tally_row row)
{
    struct tally_row *held = &packer->held;

    if (held->key == row.key && held->count <= UINT32_MAX - row.count &&
        held->weight <= UINT64_MAX - row.weight) {
        held->count += row.count;
        held->weight += row.weight;
    } else {
        pack_held(packer);
        *held = row;
    }
}

/* The row's count is 0 at the end. */
static inline struct tally_row unpack(struct tally_reader *reader)
{
    if (!reader->in.left)
        return (struct tally_row){0};

    reader->key += cursor_uleb(&reader->in);
    uint64_t code = cursor_uleb(&reader->in);
    uint64_t excess = code & 1 ? cursor_uleb(&reader->in) : 0;
    uint32_t count = code >> 1;
    return (struct tally_row){reader->key,
                              count ? weight_from_excess(&reader->unit, excess, count) : 0, count};
}

static struct tally_reader reader_of(const struct tally *tally)
{
    return (struct tally_reader){cursor_over(buffer_bytes(&tally->packed))};
}

static void replace_packed(struct tally *tally, struct packer *packer)
{
    pack_held(packer);
    buffer_free(&tally->packed);
    tally->packed = packer->out;
}

/* A radix sort on only those bytes in which the keys differ. Returns `rows` or `spare`. */
static struct tally_row *sort_rows(struct tally_row *rows, struct tally_row *spare, size_t count)
{
    uint64_t differing = 0;

    for (size_t i = 0; i < count; i++)
        differing |= rows[i].key ^ rows[0].key;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        uint32_t starts[257] = {0};

        if (!(uint8_t)(differing >> shift))
            continue;
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(rows[i].key >> shift) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(uint8_t)(rows[i].key >> shift)]++] = rows[i];

        struct tally_row *sorted = spare;
        spare = rows;
        rows = sorted;
    }
    return rows;
}

static void merge_batch(struct tally *tally)
{
    size_t count = tally->batch.count;

    if (!count)
        return;

    AUTO_FREE struct tally_row *spare = xcalloc(count, sizeof(*spare));
    const struct tally_row *rows = sort_rows(tally->batch.items, spare, count);
    struct tally_reader reader = reader_of(tally);
    struct packer packer = {0};
    size_t next = 0;

    for (struct tally_row old; (old = unpack(&reader)).count; pack(&packer, old))
        while (next < count && rows[next].key < old.key)
            pack(&packer, rows[next++]);
    while (next < count)
        pack(&packer, rows[next++]);
    replace_packed(tally, &packer);
    tally->batch.count = 0;
}

void tally_add(struct tally *tally, const struct sample *sample)
{
    uint64_t key = (uint64_t)sample->task << TASK_SHIFT | (uint64_t)sample->event << EVENT_SHIFT |
                   (uint64_t)sample->state << STATE_SHIFT | sample->stack;

    vector_push(&tally->batch, (struct tally_row){key, sample->weight, sample->count});
    if (tally->batch.count == TALLY_BATCH)
        merge_batch(tally);
}

void tally_move(struct tally *to, struct tally *from)
{
    struct tally_reader left = tally_start_reading(to), right = tally_start_reading(from);
    struct tally_row added = unpack(&right);
    struct packer packer = {0};

    for (struct tally_row old; (old = unpack(&left)).count; pack(&packer, old))
        for (; added.count && added.key < old.key; added = unpack(&right))
            pack(&packer, added);
    for (; added.count; added = unpack(&right))
        pack(&packer, added);
    replace_packed(to, &packer);
    from->packed.size = 0;
}

struct tally_reader tally_start_reading(struct tally *tally)
{
    merge_batch(tally);
    return reader_of(tally);
}

size_t tally_read(struct tally_reader *reader, int64_t time_ns, struct sample *out, size_t room)
{
    size_t count = 0;

    for (struct tally_row row; count < room && (row = unpack(reader)).count;)
        out[count++] = (struct sample){
            .time_ns = time_ns,
            .weight = row.weight,
            .count = row.count,
            .stack = (uint32_t)row.key,
            .task = row.key >> TASK_SHIFT,
            .event = row.key >> EVENT_SHIFT & FIELD_MASK,
            .state = row.key >> STATE_SHIFT & FIELD_MASK,
            .aged = true,
        };
    return count;
}

void tally_free(struct tally *tally)
{
    vector_free(&tally->batch);
    buffer_free(&tally->packed);
}
