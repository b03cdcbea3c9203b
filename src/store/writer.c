/* The sink that writes a recording. */
#include "store/writer.h"

#include "store/dictionary_codec.h"
#include "store/metadata_codec.h"
#include "store/sample_codec.h"

/* This much of marks forces a commit, as a full chunk of samples does. */
#define MAX_PENDING_MARK_BYTES (64 * KIB)

/* What decides a recording's start and duration. */
struct span {
    int64_t given_start_ns; /* since the Unix epoch, or 0 */
    bool anchored;
    struct clock_anchor first_anchor;
    int64_t earliest_ns, end_ns; /* in the samples' clock */
};

struct recording_writer {
    struct sink sink;
    char *path;
    struct chunk_output *output;
    struct error *failure; /* after one, nothing more is written */
    struct summary summary;
    struct span span;
    uint64_t bytes;

    const struct catalog *catalog;
    uint32_t generation; /* of the catalog, during this segment */
    int64_t segment;
    struct dictionary_position written;
    struct depths depths;

    struct sample *samples; /* pending, as are the marks */
    size_t sample_count;
    struct chunk_body marks;

    struct chunk_body body;
    struct chunk_packer packer;
};

static void add_saturating(uint64_t *total, uint64_t amount)
{
    if (unlikely(__builtin_add_overflow(*total, amount, total)))
        *total = UINT64_MAX;
}

/* The duration is measured on the samples' clock, so that a step of the wall clock is not in it. */
static void apply_span(const struct span *span, struct profile_info *info)
{
    __int128_t start_ns = span->given_start_ns, end_ns = span->end_ns;

    if (span->anchored) {
        start_ns = start_ns ?: span->first_anchor.realtime_ns;
        end_ns += (__int128_t)span->first_anchor.realtime_ns - span->first_anchor.monotonic_ns;
    } else if (!start_ns && span->end_ns != INT64_MIN) {
        start_ns = MIN(span->earliest_ns, span->end_ns);
    }
    end_ns = MIN(end_ns, INT64_MAX);
    info->start_ns = (int64_t)start_ns;
    info->duration_ns = end_ns > start_ns ? (int64_t)MIN(end_ns - start_ns, INT64_MAX) : 0;
}

static struct error *cannot_store(const struct recording_writer *writer, struct error *cause)
{
    if (!cause)
        return NULL;
    return error_with_hint(error_wrap(cause, "cannot write %s", writer->path),
                           "select less with filters; if it is a small profile, report a bug");
}

static struct error *put_chunk(struct recording_writer *writer, struct chunk_header header,
                               struct chunk_body *body)
{
    struct bytes packed;

    TRY(cannot_store(writer, chunk_pack(&writer->packer, body, &header, &packed)));
    if (header.kind != CHUNK_SUMMARY) {
        header.id = ++writer->summary.chunk_count;
        header.segment = writer->segment;
        writer->bytes += packed.size;
        writer->summary.index_hash = chunk_header_hash(writer->summary.index_hash, &header);
    }
    return chunk_output_put(writer->output, &header, packed);
}

/* Starts a new segment if the catalog was cleared. */
static struct error *follow_catalog(struct recording_writer *writer)
{
    if (writer->generation == writer->catalog->generation)
        return NULL;
    if (writer->sample_count)
        return cannot_store(writer, error_new("the catalog was cleared before a flush"));
    writer->generation = writer->catalog->generation;
    writer->segment++;
    writer->written = (struct dictionary_position){0};
    depths_free(&writer->depths);
    return NULL;
}

struct error *recording_put_dictionary(struct recording_writer *writer, bool *more)
{
    TRY(follow_catalog(writer));
    TRY(cannot_store(writer, depths_update(&writer->depths, writer->catalog)));
    *more = dictionary_encode(writer->catalog, &writer->written, &writer->body);
    return *more ? put_chunk(writer, (struct chunk_header){.kind = CHUNK_DICTIONARY}, &writer->body)
                 : NULL;
}

static struct error *put_whole_dictionary(struct recording_writer *writer)
{
    for (bool more = true; more;)
        TRY(recording_put_dictionary(writer, &more));
    return NULL;
}

static struct error *put_samples(struct recording_writer *writer)
{
    struct chunk_header header = {.kind = CHUNK_SAMPLES};

    TRY(put_whole_dictionary(writer));
    samples_encode(writer->samples, writer->sample_count, &header, &writer->body);
    writer->sample_count = 0;
    return put_chunk(writer, header, &writer->body);
}

static struct error *commit(struct recording_writer *writer)
{
    TRY(follow_catalog(writer));
    if (writer->marks.bytes.size)
        TRY(put_chunk(writer, (struct chunk_header){.kind = CHUNK_MARKS}, &writer->marks));
    if (writer->sample_count)
        TRY(put_samples(writer));
    apply_span(&writer->span, &writer->summary.info);
    summary_encode(&writer->summary, &writer->body);
    TRY(put_chunk(writer, (struct chunk_header){.kind = CHUNK_SUMMARY}, &writer->body));
    return chunk_output_commit(writer->output);
}

static void count_sample(struct recording_writer *writer, const struct sample *sample)
{
    struct profile_info *info = &writer->summary.info;

    add_saturating(&info->samples, sample->count);
    add_saturating(&info->events[sample->event].samples, sample->count);
    add_saturating(&info->events[sample->event].weight, sample->weight);
    if (writer->depths.stacks.items[sample->stack].truncated)
        add_saturating(&info->truncated, sample->count);
    writer->span.earliest_ns = MIN(writer->span.earliest_ns, sample->time_ns);
    writer->span.end_ns = MAX(writer->span.end_ns, sample->time_ns);
}

static struct error *add_samples(struct recording_writer *writer, const struct sample *samples,
                                 size_t count)
{
    struct sample_limits limits = {
        .stacks = writer->catalog->stacks.count,
        .tasks = writer->catalog->tasks.count,
        .events = writer->summary.info.event_count,
    };

    TRY(follow_catalog(writer));
    TRY(cannot_store(writer, depths_update(&writer->depths, writer->catalog)));
    for (size_t i = 0; i < count; i++) {
        if (unlikely(!sample_is_valid(&samples[i], limits)))
            return cannot_store(writer, error_new("a sample has a count of 0 or an unknown id"));
        count_sample(writer, &samples[i]);
        writer->samples[writer->sample_count++] = samples[i];
        if (writer->sample_count == MAX_CHUNK_SAMPLES)
            TRY(commit(writer));
    }
    return NULL;
}

static stack_id root_of(const struct catalog *catalog, stack_id stack)
{
    while (catalog_stack(catalog, stack).parent)
        stack = catalog_stack(catalog, stack).parent;
    return stack;
}

/* Adds up each series in place, keeping only whether a stack is truncated. Returns how many are
 * left. */
static size_t drop_stacks(const struct recording_writer *writer, struct sample *totals,
                          size_t count)
{
    size_t kept = 0, latest[2] = {0}; /* whole, and truncated: an index plus one */

    for (size_t i = 0; i < count; i++) {
        struct sample total = totals[i];
        bool truncated = writer->depths.stacks.items[total.stack].truncated;

        if (latest[truncated] && sample_absorb(&totals[latest[truncated] - 1], &total))
            continue;
        total.stack = truncated ? root_of(writer->catalog, total.stack) : 0;
        totals[kept++] = total;
        latest[truncated] = kept;
    }
    return kept;
}

struct error *recording_put_totals(struct recording_writer *writer, enum chunk_kind kind,
                                   struct sample *totals, size_t count)
{
    struct chunk_header header = {.kind = kind};

    TRY(put_whole_dictionary(writer));
    totals_encode(totals, count, &header, &writer->body);
    TRY(put_chunk(writer, header, &writer->body));
    if (kind == CHUNK_TOTALS) {
        count = drop_stacks(writer, totals, count);
        for (size_t i = 0; i < count; i++)
            count_sample(writer, &totals[i]);
        header.kind = CHUNK_TASK_TOTALS;
        totals_encode(totals, count, &header, &writer->body);
        TRY(put_chunk(writer, header, &writer->body));
    }
    return chunk_output_commit(writer->output);
}

static void add_note(struct profile_info *info, const char *line)
{
    if (info->notes.count < MAX_STORED_NOTES - 1)
        profile_info_add_note(info, line);
    else
        profile_info_add_note(info, "further notes were left out");
}

static struct error *add_mark(struct recording_writer *writer, const struct mark *mark)
{
    if (mark->kind == MARK_NOTE) {
        add_note(&writer->summary.info, mark->note);
    } else if (mark->kind == MARK_LOSS) {
        add_saturating(&writer->summary.info.lost, mark->loss.samples);
    } else if (mark->kind == MARK_ROUNDED) {
        writer->span.given_start_ns = MIN(writer->span.given_start_ns, mark->rounded.since_ns);
    } else if (mark->kind == MARK_ANCHOR && !writer->span.anchored) {
        writer->span.anchored = true;
        writer->span.first_anchor = mark->anchor;
    }
    mark_encode(mark, &writer->marks);
    return writer->marks.bytes.size >= MAX_PENDING_MARK_BYTES ? commit(writer) : NULL;
}

/* A copy of the writer's failure, or NULL. Every call after a failure gets the same one. */
static struct error *outcome(const struct recording_writer *writer)
{
    const struct error *failure = writer->failure;

    if (!failure)
        return NULL;
    return error_with_hint(error_with_code(error_new("%s", failure->message), failure->code), "%s",
                           failure->hint ?: "check the disk that it is on");
}

static struct error *on_add(struct sink *sink, const struct sample *samples, size_t count)
{
    struct recording_writer *writer = container_of(sink, struct recording_writer, sink);

    writer->failure = writer->failure ?: add_samples(writer, samples, count);
    return outcome(writer);
}

static struct error *on_mark(struct sink *sink, const struct mark *mark)
{
    struct recording_writer *writer = container_of(sink, struct recording_writer, sink);

    writer->failure = writer->failure ?: add_mark(writer, mark);
    return outcome(writer);
}

static struct error *on_flush(struct sink *sink, int64_t now_ns)
{
    struct recording_writer *writer = container_of(sink, struct recording_writer, sink);

    writer->span.end_ns = now_ns;
    writer->failure = writer->failure ?: commit(writer);
    return outcome(writer);
}

static char *copy_if_known(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static void copy_descriptions(struct profile_info *to, const struct profile_info *from)
{
    to->engine = copy_if_known(from->engine);
    to->host = copy_if_known(from->host);
    to->target = copy_if_known(from->target);
    to->kernel_release = copy_if_known(from->kernel_release);
    to->kernel = from->kernel;
    to->event_count = from->event_count;
    for (size_t i = 0; i < from->event_count; i++) {
        to->events[i].name = copy_if_known(from->events[i].name);
        to->events[i].unit = copy_if_known(from->events[i].unit);
    }
    vector_for_each (note, &from->notes)
        add_note(to, *note);
}

struct error *recording_create_within(const char *path, const struct profile_info *info,
                                      const struct catalog *catalog, struct quota *quota,
                                      struct recording_writer **out)
{
    struct recording_writer *writer = NEW(struct recording_writer);

    *writer = (struct recording_writer){
        .sink = {.add = on_add, .mark = on_mark, .flush = on_flush},
        .path = xstrdup(path),
        .summary.info.unfinished = true,
        .span = {.given_start_ns = info->start_ns, .earliest_ns = INT64_MAX, .end_ns = INT64_MIN},
        .catalog = catalog,
        .generation = catalog->generation,
        .samples = xreallocarray(NULL, MAX_CHUNK_SAMPLES, sizeof(struct sample)),
    };
    copy_descriptions(&writer->summary.info, info);

    struct error *error = chunk_output_create(path, quota, &writer->output) ?: commit(writer);
    if (error) {
        recording_discard(writer);
        return error;
    }
    *out = writer;
    return NULL;
}

struct error *recording_create(const char *path, const struct profile_info *info,
                               const struct catalog *catalog, const struct notifier *notifier,
                               struct recording_writer **out)
{
    TRY(recording_create_within(path, info, catalog, NULL, out));

    const char *earlier = chunk_output_earlier_path((*out)->output);
    if (earlier)
        notify(notifier, "renamed the earlier %s to %s", path, earlier);
    return NULL;
}

uint64_t recording_bytes(const struct recording_writer *writer)
{
    return writer->bytes;
}

struct sink *recording_sink(struct recording_writer *writer)
{
    return &writer->sink;
}

const struct profile_info *recording_totals(const struct recording_writer *writer)
{
    return &writer->summary.info;
}

struct error *recording_finish(struct recording_writer *writer)
{
    if (writer->failure)
        return outcome(writer);

    writer->summary.info.unfinished = false;
    writer->failure = commit(writer) ?: chunk_output_finish(writer->output);
    writer->summary.info.unfinished = writer->failure;

    struct error *error = outcome(writer);
    writer->failure = writer->failure ?: cannot_store(writer, error_new("it is already finished"));
    return error;
}

void recording_writer_free(struct recording_writer *writer)
{
    if (!writer)
        return;
    chunk_output_close(writer->output);
    error_free(writer->failure);
    profile_info_free(&writer->summary.info);
    depths_free(&writer->depths);
    chunk_body_free(&writer->marks);
    chunk_body_free(&writer->body);
    chunk_packer_free(&writer->packer);
    free(writer->samples);
    free(writer->path);
    free(writer);
}

void recording_discard(struct recording_writer *writer)
{
    if (writer)
        chunk_output_discard(TAKE(writer->output));
    recording_writer_free(writer);
}
