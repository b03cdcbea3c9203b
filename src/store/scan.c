#include "store/scan.h"

#include "profile/translate.h"
#include "store/dictionary_codec.h"
#include "store/sample_codec.h"
#include "store/sums.h"

/* Sums are handed on when there are this many beyond one a stack, which bounds their memory. */
#define MAX_SUMS (1 << 20)
/* Segments are bounded, but a recording may have any number of them. */
#define MAX_RESULT_BYTES (2 * GIB)
/* A chunk that spans more anchors than this is read rather than reasoned about. */
#define MAX_ANCHORS_CONSIDERED 64

struct scan {
    struct recording *recording;
    const struct selection *selection;
    struct sink *sink;
    struct sample *samples; /* of one chunk */

    /* Of the current segment. Its dictionary is read only when a selected sample needs it. */
    const struct chunk_header *unread; /* the first chunk that may add to the dictionary */
    struct catalog *dictionary;
    struct depths depths;
    struct translator translator;
    struct sums sums;
};

static int64_t to_realtime(const struct recording *recording, int64_t time_ns)
{
    return clock_to_realtime(recording->anchors.items, recording->anchors.count, time_ns);
}

static bool is_selected(const struct selection *selection, int64_t realtime_ns)
{
    /* INT64_MAX stands for no limit. */
    return realtime_ns >= selection->since_ns &&
           (realtime_ns < selection->until_ns || selection->until_ns == INT64_MAX);
}

static size_t first_anchor_after(const struct recording *recording, int64_t time_ns)
{
    size_t low = 0, high = recording->anchors.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (recording->anchors.items[middle].monotonic_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For a stretch of the samples' clock with no anchor inside it. */
static bool stretch_may_be_selected(const struct scan *scan, int64_t first_ns, int64_t last_ns)
{
    int64_t from = to_realtime(scan->recording, first_ns);
    int64_t to = to_realtime(scan->recording, last_ns);

    return to < from || (to >= scan->selection->since_ns && from <= scan->selection->until_ns);
}

/* The wall clock may step either way at an anchor, so the chunk's two ends do not bound it. */
static bool chunk_may_be_selected(const struct scan *scan, const struct chunk_header *header)
{
    size_t next = first_anchor_after(scan->recording, header->first_ns);
    size_t end = first_anchor_after(scan->recording, header->last_ns);
    int64_t from_ns = header->first_ns;

    if (end - next > MAX_ANCHORS_CONSIDERED)
        return true;
    for (; next < end; next++) {
        int64_t anchor_ns = scan->recording->anchors.items[next].monotonic_ns;

        if (stretch_may_be_selected(scan, from_ns, anchor_ns - 1))
            return true;
        from_ns = anchor_ns;
    }
    return stretch_may_be_selected(scan, from_ns, header->last_ns);
}

/* Moves the samples' ids from the segment's dictionary to the caller's catalog, and hands them on.
 */
static struct error *deliver(struct scan *scan, struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        samples[i].stack = translate_stack(&scan->translator, samples[i].stack);
        samples[i].task = translate_task(&scan->translator, samples[i].task);
    }
    if (catalog_bytes(scan->translator.to) > MAX_RESULT_BYTES)
        return error_with_hint(error_new("the selected stacks take more than %d GiB of memory",
                                         (int)(MAX_RESULT_BYTES / GIB)),
                               "select less time with --since and --until");
    return sink_add(scan->sink, samples, count);
}

static struct error *deliver_sums(struct scan *scan)
{
    size_t count;
    struct sample *totals = sums_finish(&scan->sums, &count);

    TRY(deliver(scan, totals, count));
    sums_free(&scan->sums);
    return NULL;
}

static struct error *start_segment(struct scan *scan, const struct chunk_header *first)
{
    TRY(deliver_sums(scan));
    translator_free(&scan->translator);
    depths_free(&scan->depths);
    catalog_clear(scan->dictionary);
    scan->unread = first;
    return NULL;
}

static struct error *read_dictionary_up_to(struct scan *scan, const struct chunk_header *end)
{
    struct chunk_input *input = scan->recording->input;
    struct bytes body;

    for (; scan->unread < end; scan->unread++) {
        if (scan->unread->kind != CHUNK_DICTIONARY)
            continue;
        TRY(chunk_input_read(input, scan->unread, &body));
        TRY(chunk_input_blame(input, scan->unread,
                              dictionary_decode(body, scan->dictionary, &scan->depths)));
    }
    return NULL;
}

/* Converts the times, keeps the selected samples, and returns how many those are. */
static size_t select_samples(struct scan *scan, const struct chunk_header *header, size_t count)
{
    const struct recording *recording = scan->recording;
    bool one_anchor = first_anchor_after(recording, header->first_ns) ==
                      first_anchor_after(recording, header->last_ns);
    uint64_t offset_ns = (uint64_t)to_realtime(recording, header->first_ns) - header->first_ns;
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct sample sample = scan->samples[i];

        sample.time_ns = one_anchor ? (int64_t)(sample.time_ns + offset_ns)
                                    : to_realtime(recording, sample.time_ns);
        if (scan->selection->events >> sample.event & 1 &&
            is_selected(scan->selection, sample.time_ns))
            scan->samples[kept++] = sample;
    }
    return kept;
}

static struct error *read_samples(struct scan *scan, const struct chunk_header *header)
{
    struct chunk_input *input = scan->recording->input;
    struct bytes body;
    size_t count = 0;

    TRY(read_dictionary_up_to(scan, header));

    struct sample_limits limits = {
        .stacks = scan->dictionary->stacks.count,
        .tasks = scan->dictionary->tasks.count,
        .events = scan->recording->source.info.event_count,
    };
    TRY(chunk_input_read(input, header, &body));
    TRY(chunk_input_blame(input, header,
                          samples_decode(body, header, limits, scan->samples, &count)));
    count = select_samples(scan, header, count);
    if (!scan->selection->summed)
        return deliver(scan, scan->samples, count);
    sums_add(&scan->sums, scan->samples, count, limits.stacks);
    return scan->sums.others.count >= MAX_SUMS ? deliver_sums(scan) : NULL;
}

struct error *scan_marks(struct recording *recording,
                         struct error *(*visit)(void *context, const struct mark *mark),
                         void *context)
{
    size_t count;
    const struct chunk_header *headers = chunk_input_headers(recording->input, &count);

    for (size_t i = 0; i < count; i++) {
        struct bytes body;
        struct mark mark;

        if (headers[i].kind != CHUNK_MARKS)
            continue;
        TRY(chunk_input_read(recording->input, &headers[i], &body));

        struct cursor in = cursor_over(body);
        while (mark_decode(&in, &mark))
            TRY(visit(context, &mark));
        if (cursor_failed(&in))
            return chunk_input_blame(recording->input, &headers[i],
                                     error_new("its marks are malformed"));
    }
    return NULL;
}

static struct error *deliver_loss(void *context, const struct mark *mark)
{
    struct scan *scan = context;
    struct mark loss = *mark;

    if (mark->kind != MARK_LOSS)
        return NULL;
    loss.loss.time_ns = to_realtime(scan->recording, mark->loss.time_ns);
    return is_selected(scan->selection, loss.loss.time_ns) ? sink_mark(scan->sink, &loss) : NULL;
}

static void apply_late_name(void *context, struct catalog *catalog, struct frame *frame)
{
    late_names_apply(context, catalog, frame);
}

static void scan_free(struct scan *scan)
{
    free(scan->samples);
    catalog_free(scan->dictionary);
    depths_free(&scan->depths);
    translator_free(&scan->translator);
    sums_free(&scan->sums);
}

struct error *scan_recording(struct recording *recording, const struct selection *selection,
                             struct catalog *catalog, struct sink *sink)
{
    size_t count;
    const struct chunk_header *headers = chunk_input_headers(recording->input, &count);
    SCOPED(scan_free)
    struct scan scan = {
        .recording = recording,
        .selection = selection,
        .sink = sink,
        .samples = xreallocarray(NULL, MAX_CHUNK_SAMPLES, sizeof(struct sample)),
        .unread = headers,
        .dictionary = catalog_new(),
    };

    scan.translator = (struct translator){
        .from = scan.dictionary,
        .to = catalog,
        .rewrite_frame = apply_late_name,
        .context = &recording->late_names,
    };
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && headers[i].segment != headers[i - 1].segment)
            TRY(start_segment(&scan, &headers[i]));
        if (headers[i].kind == CHUNK_SAMPLES && chunk_may_be_selected(&scan, &headers[i]))
            TRY(read_samples(&scan, &headers[i]));
    }
    TRY(deliver_sums(&scan));
    return recording->source.info.lost ? scan_marks(recording, deliver_loss, &scan) : NULL;
}
