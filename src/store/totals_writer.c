#include "store/totals_writer.h"

#include "store/tally.h"

/* Past this, totals are written early. The file is then larger, but as exact. */
#define MAX_TALLY_BYTES (768 * KIB)
#define TOTALS_PER_CHUNK 8192

/* What is to be done before more samples come, in this order. */
enum chore {
    CHORE_INTERVAL = 1 << 0, /* write the current interval's totals */
    CHORE_MOVE = 1 << 1,     /* add them to the overall ones */
    CHORE_OVERALL = 1 << 2,  /* write those */
    CHORE_CLEAR = 1 << 3,
    CHORE_FINISH = 1 << 4,
};

struct rates {
    int64_t interval_ns;
    uint64_t least, greatest; /* in that interval */
    struct mark withheld;     /* the latest, if it was between the two */
};

struct totals_writer {
    struct recording_writer *output;
    struct catalog *catalog;
    struct aged_span span;
    int64_t end_ns;
    bool finished;

    unsigned chores;
    int64_t current_ns, next_ns;
    struct tally current, overall;
    struct tally_reader reader; /* of the one that is being written, if it has input left */
    struct rates rates;
};

struct error *totals_writer_create(const char *path, const struct profile_info *info,
                                   struct aged_span span, struct quota *quota,
                                   struct totals_writer **out)
{
    struct totals_writer *writer = NEW(struct totals_writer);

    writer->catalog = catalog_new();
    writer->span = span;
    writer->end_ns = info->start_ns + info->duration_ns;

    struct error *error =
        recording_create_within(path, info, writer->catalog, quota, &writer->output)
            ?: sink_mark(recording_sink(writer->output), &(struct mark){MARK_AGED, .aged = span});
    if (error)
        totals_writer_free(writer);
    else
        *out = writer;
    return error;
}

struct catalog *totals_writer_catalog(struct totals_writer *writer)
{
    return writer->catalog;
}

int64_t totals_writer_interval(const struct totals_writer *writer, int64_t time_ns)
{
    return MAX(time_ns - time_ns % writer->span.interval_ns, writer->span.start_ns);
}

void totals_writer_aim(struct totals_writer *writer, int64_t interval_ns)
{
    writer->next_ns = interval_ns;
    if (tally_is_empty(&writer->current))
        writer->current_ns = interval_ns;
    else if (interval_ns != writer->current_ns)
        writer->chores |= CHORE_INTERVAL;
}

void totals_writer_add(struct totals_writer *writer, const struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tally_add(&writer->current, &samples[i]);
    if (writer->current.packed.size > MAX_TALLY_BYTES)
        writer->chores |= CHORE_INTERVAL;
    if (catalog_bytes(writer->catalog) > MAX_TOTALS_CATALOG_BYTES)
        totals_writer_break(writer);
}

void totals_writer_break(struct totals_writer *writer)
{
    writer->chores |= CHORE_INTERVAL | CHORE_OVERALL | CHORE_CLEAR;
}

static struct error *put_withheld_rate(struct totals_writer *writer)
{
    struct mark mark = writer->rates.withheld;

    writer->rates.withheld = (struct mark){0};
    return mark.kind == MARK_RATE ? sink_mark(recording_sink(writer->output), &mark) : NULL;
}

struct error *totals_writer_mark(struct totals_writer *writer, const struct mark *mark)
{
    struct rates *rates = &writer->rates;

    if (mark->kind == MARK_RATE) {
        int64_t interval_ns = totals_writer_interval(writer, mark->rate.time_ns);
        uint64_t rate = mark->rate.millihertz;

        if (interval_ns != rates->interval_ns) {
            TRY(put_withheld_rate(writer));
            *rates = (struct rates){interval_ns, rate, rate};
        } else if (rate >= rates->least && rate <= rates->greatest) {
            rates->withheld = *mark;
            return NULL;
        }
        *rates = (struct rates){interval_ns, MIN(rates->least, rate), MAX(rates->greatest, rate)};
    }
    return sink_mark(recording_sink(writer->output), mark);
}

void totals_writer_end(struct totals_writer *writer)
{
    writer->chores |= CHORE_INTERVAL | CHORE_OVERALL | CHORE_FINISH;
}

bool totals_writer_is_busy(const struct totals_writer *writer)
{
    return writer->chores;
}

/* Writes one chunk, and sets `done` after the last. */
static struct error *write_some(struct totals_writer *writer, struct tally *tally,
                                enum chunk_kind kind, int64_t time_ns, bool *done)
{
    bool more;

    *done = tally_is_empty(tally);
    if (*done)
        return NULL;
    TRY(recording_put_dictionary(writer->output, &more));
    if (more)
        return NULL;
    if (!writer->reader.in.left) {
        writer->reader = tally_start_reading(tally);
        return NULL;
    }

    AUTO_FREE struct sample *totals = xreallocarray(NULL, TOTALS_PER_CHUNK, sizeof(*totals));
    size_t count = tally_read(&writer->reader, time_ns, totals, TOTALS_PER_CHUNK);
    *done = !writer->reader.in.left;
    return recording_put_totals(writer->output, kind, totals, count);
}

static void move_to_overall(struct totals_writer *writer)
{
    /* In a file of one interval they would only repeat its totals. */
    if (totals_writer_interval(writer, writer->span.end_ns - 1) == writer->span.start_ns)
        writer->current.packed.size = 0;
    else
        tally_move(&writer->overall, &writer->current);
    if (writer->overall.packed.size > MAX_TALLY_BYTES)
        writer->chores |= CHORE_OVERALL;
    writer->current_ns = writer->next_ns;
}

static struct error *finish(struct totals_writer *writer)
{
    TRY(put_withheld_rate(writer));
    TRY(sink_flush(recording_sink(writer->output), writer->end_ns));
    TRY(recording_finish(writer->output));
    writer->finished = true;
    return NULL;
}

struct error *totals_writer_step(struct totals_writer *writer)
{
    enum chore chore = writer->chores & -writer->chores;
    bool done = true;

    switch (chore) {
    case CHORE_INTERVAL:
        TRY(write_some(writer, &writer->current, CHUNK_TOTALS, writer->current_ns, &done));
        writer->chores |= CHORE_MOVE;
        break;
    case CHORE_MOVE:
        move_to_overall(writer);
        break;
    case CHORE_OVERALL:
        TRY(write_some(writer, &writer->overall, CHUNK_OVERALL, writer->span.start_ns, &done));
        if (done)
            tally_free(&writer->overall);
        break;
    case CHORE_CLEAR:
        catalog_clear(writer->catalog);
        break;
    case CHORE_FINISH:
        TRY(finish(writer));
        break;
    }
    if (done)
        writer->chores &= ~chore;
    return NULL;
}

void totals_writer_free(struct totals_writer *writer)
{
    if (!writer)
        return;
    (writer->finished ? recording_writer_free : recording_discard)(writer->output);
    catalog_free(writer->catalog);
    tally_free(&writer->current);
    tally_free(&writer->overall);
    free(writer);
}
