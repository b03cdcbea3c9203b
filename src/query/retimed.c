#include "query/retimed.h"

#include <inttypes.h>

#define BATCH_SAMPLES 512
/* Less than this is the jitter of anchors. */
#define MIN_SETBACK_NS (100 * NS_PER_US)

#define PARTIAL_NOTE \
    "samples that have aged, or are of an earlier boot, have only the wall clock and are left out"

struct setback {
    int64_t from_ns;  /* by the monotonic clock: the host's, if there is one */
    int64_t total_ns; /* with those before it */
};

typedef VECTOR(struct setback) setback_list;

struct retimed {
    struct source source;
    struct source *inner;
    struct retiming retiming; /* owns the maps, and gives the order of samples */
    struct retiming way;      /* gives their times */
    setback_list setbacks;
};

struct relay {
    struct sink sink;
    const struct retimed *retimed;
    const struct selection *selection;
    struct sink *next;
    int64_t setback_ns; /* as `next` was last told */
    uint64_t left_out;
};

static struct clock_map *ruling_map(const struct retiming *retiming)
{
    return retiming->host ?: retiming->own;
}

/* From a time of the inner source to the clock that ruling_map() starts from. */
static int64_t to_ruling(const struct retiming *retiming, int64_t time_ns)
{
    uint64_t guest_tsc;

    if (retiming->host) {
        clock_map_read(retiming->own, CLOCK_ID_TSC, time_ns, &guest_tsc);
        clock_map_find(retiming->host, CLOCK_ID_GUEST_TSC, guest_tsc, &time_ns);
    }
    return time_ns;
}

static bool to_face(const struct retiming *retiming, int64_t ruling_ns, int64_t *out_ns)
{
    uint64_t reading = ruling_ns;
    bool is_known = !retiming->own ||
                    clock_map_read(ruling_map(retiming), retiming->face.id, ruling_ns, &reading);

    *out_ns = clock_face_time(retiming->face, (int64_t)(reading + retiming->face.offset));
    return is_known;
}

static bool convert(const struct retiming *retiming, int64_t *time_ns)
{
    return to_face(retiming, to_ruling(retiming, *time_ns), time_ns);
}

/* A guest knows its own TSC. By way of the host, a reading that the host never saw the counter at
 * would go there by one offset and come back by another. */
static struct retiming shortest_way(struct retiming retiming)
{
    if (retiming.host && retiming.face.id == CLOCK_ID_GUEST_TSC) {
        retiming.host = NULL;
        retiming.face.id = CLOCK_ID_TSC;
    }
    return retiming;
}

static setback_list find_setbacks(const struct retiming *retiming)
{
    const struct clock_map *map = ruling_map(retiming);
    setback_list setbacks = {0};
    int64_t total_ns = 0, before_ns, after_ns;

    for (size_t i = 1; map && i < clock_map_stretches(map, retiming->face.id); i++) {
        int64_t start_ns = clock_map_stretch_start(map, retiming->face.id, i);

        if (start_ns == INT64_MIN || !to_face(retiming, start_ns - 1, &before_ns) ||
            !to_face(retiming, start_ns, &after_ns) ||
            (__int128)before_ns - after_ns < MIN_SETBACK_NS)
            continue;
        total_ns = saturate((__int128)total_ns + before_ns - after_ns);
        vector_push(&setbacks, (struct setback){start_ns, total_ns});
    }
    return setbacks;
}

bool retiming_sets_back(const struct retiming *retiming)
{
    setback_list setbacks = find_setbacks(retiming);

    free(setbacks.items);
    return setbacks.count;
}

static int64_t setback_at(const struct retimed *retimed, int64_t time_ns)
{
    const struct setback *setback = retimed->setbacks.items;

    if (!setback)
        return 0;

    int64_t ruling_ns = to_ruling(&retimed->retiming, time_ns);
    for (size_t count = retimed->setbacks.count; count > 1; count -= count / 2)
        if (setback[count / 2].from_ns <= ruling_ns)
            setback += count / 2;
    return setback->from_ns <= ruling_ns ? setback->total_ns : 0;
}

static struct error *tell_setback(struct relay *relay, int64_t setback_ns)
{
    if (setback_ns == relay->setback_ns)
        return NULL;
    relay->setback_ns = setback_ns;
    return sink_mark(relay->next, &(struct mark){MARK_SETBACK, .setback_ns = setback_ns});
}

/* A source with only the wall clock has selected by itself, and may have rounded. */
static bool is_selected(const struct relay *relay, int64_t time_ns)
{
    return !relay->retimed->retiming.own ||
           (time_ns >= relay->selection->since_ns && time_ns < relay->selection->until_ns);
}

static struct error *relay_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct relay *relay = container_of(sink, struct relay, sink);
    const struct retimed *retimed = relay->retimed;
    struct sample batch[BATCH_SAMPLES];
    size_t size = 0;

    for (size_t i = 0; i < count; i++) {
        struct sample sample = samples[i];
        int64_t setback_ns = setback_at(retimed, sample.time_ns);
        bool is_known = convert(&retimed->way, &sample.time_ns);

        relay->left_out += is_known ? 0 : sample.count;
        if (!is_known || !is_selected(relay, sample.time_ns))
            continue;
        if (size == BATCH_SAMPLES || setback_ns != relay->setback_ns) {
            TRY(sink_add(relay->next, batch, size));
            TRY(tell_setback(relay, setback_ns));
            size = 0;
        }
        batch[size++] = sample;
    }
    return sink_add(relay->next, batch, size);
}

/* By its start alone, so that a step does not change its length. False if none of it is selected.
 */
static bool convert_span(const struct relay *relay, int64_t *start_ns, int64_t *end_ns)
{
    __int128 length_ns = (__int128)*end_ns - *start_ns;
    bool is_known = convert(&relay->retimed->way, start_ns);

    *end_ns = saturate(*start_ns + length_ns);
    if (relay->retimed->retiming.own) {
        *start_ns = MAX(*start_ns, relay->selection->since_ns);
        *end_ns = MIN(*end_ns, relay->selection->until_ns);
    }
    return is_known && *start_ns < *end_ns;
}

static bool convert_mark(const struct relay *relay, struct mark *mark)
{
    const struct retiming *retiming = &relay->retimed->way;

    switch (mark->kind) {
    case MARK_LOSS:
        return convert(retiming, &mark->loss.time_ns) && is_selected(relay, mark->loss.time_ns);
    case MARK_RATE:
        convert(retiming, &mark->rate.time_ns);
        mark->rate.time_ns = MAX(mark->rate.time_ns, relay->selection->since_ns);
        return is_selected(relay, mark->rate.time_ns);
    case MARK_GAP:
        return convert_span(relay, &mark->gap.start_ns, &mark->gap.end_ns);
    case MARK_AGED:
        return convert_span(relay, &mark->aged.start_ns, &mark->aged.end_ns);
    case MARK_ROUNDED:
        mark->rounded.since_ns = move_edge(mark->rounded.since_ns, retiming->face.offset);
        mark->rounded.until_ns = move_edge(mark->rounded.until_ns, retiming->face.offset);
        return true;
    default:
        return true;
    }
}

static struct error *relay_mark(struct sink *sink, const struct mark *mark)
{
    struct relay *relay = container_of(sink, struct relay, sink);
    struct mark converted = *mark;

    return convert_mark(relay, &converted) ? sink_mark(relay->next, &converted) : NULL;
}

/* The monotonic time that holds all of a selection. A clock may jump, but only at an anchor; a
 * guest's are the exception, and for those all of the source is read. */
static void narrow(const struct retimed *retimed, struct selection *selection)
{
    const struct retiming *retiming = &retimed->way;
    const struct clock_history *clocks = retimed->inner->clocks;
    int64_t since_ns = selection->since_ns, until_ns = selection->until_ns;
    int64_t first_ns = INT64_MIN, last_ns = INT64_MAX;

    selection->since_ns = INT64_MIN;
    selection->until_ns = INT64_MAX;
    if (retiming->host || retiming->face.id > CLOCK_ID_TSC)
        return;
    selection->since_ns = INT64_MAX;
    selection->until_ns = INT64_MIN;
    for (size_t i = 0, count = clocks->anchors.count; i <= count; i++) {
        int64_t start_ns = i ? clocks->anchors.items[i - 1].monotonic_ns : INT64_MIN;
        int64_t end_ns = i < count ? clocks->anchors.items[i].monotonic_ns : INT64_MAX;

        if (start_ns == end_ns)
            continue;
        if (i)
            to_face(retiming, start_ns, &first_ns);
        if (i == count)
            last_ns = INT64_MAX;
        else
            to_face(retiming, end_ns - 1, &last_ns);
        if (last_ns < first_ns || (last_ns >= since_ns && first_ns < until_ns)) {
            selection->since_ns = MIN(selection->since_ns, start_ns);
            selection->until_ns = end_ns;
        }
    }
}

static struct error *on_scan(struct source *source, const struct selection *selection,
                             struct catalog *catalog, struct sink *sink)
{
    struct retimed *retimed = container_of(source, struct retimed, source);
    struct clock_face face = retimed->retiming.face;
    struct relay relay = {{relay_samples, relay_mark}, retimed, selection, sink};
    struct selection inner = *selection;

    inner.precision_ns = 0;
    if (retimed->retiming.own) {
        /* Each sample is converted and selected here. */
        narrow(retimed, &inner);
        inner.monotonic = true;
        inner.summed = inner.taskless = false;
    } else {
        inner.since_ns = move_edge(inner.since_ns, -(__int128)face.offset);
        inner.until_ns = move_edge(inner.until_ns, -(__int128)face.offset);
    }
    TRY(source_scan(retimed->inner, &inner, catalog, &relay.sink));
    TRY(tell_setback(&relay, 0));
    if (inner.monotonic && retimed->inner->clocks->is_partial)
        TRY(sink_mark(sink, &(struct mark){MARK_NOTE, .note = PARTIAL_NOTE}));
    if (!relay.left_out)
        return NULL;

    AUTO_FREE char *note = xasprintf("samples from before %s was known are left out: %" PRIu64,
                                     clock_name(face.id), relay.left_out);
    return sink_mark(sink, &(struct mark){MARK_NOTE, .note = note});
}

static void on_close(struct source *source)
{
    struct retimed *retimed = container_of(source, struct retimed, source);

    source_close(retimed->inner);
    clock_map_free(retimed->retiming.own);
    clock_map_free(retimed->retiming.host);
    vector_free(&retimed->setbacks);
    free(retimed);
}

static void convert_extent(const struct retiming *retiming, const struct clock_history *clocks,
                           struct profile_info *info)
{
    int64_t start_ns = info->start_ns, end_ns = start_ns + info->duration_ns;

    if (retiming->own) {
        int64_t known_ns = clock_map_stretch_start(ruling_map(retiming), retiming->face.id, 0);

        start_ns = to_ruling(retiming, clocks->start_ns);
        end_ns = saturate((__int128)start_ns + clocks->end_ns - clocks->start_ns);
        start_ns = MAX(start_ns, known_ns);
    }
    to_face(retiming, start_ns, &info->start_ns);

    __int128 length_ns = MIN(MAX((__int128)end_ns - start_ns, 0), INT64_MAX);
    info->duration_ns = saturate(info->start_ns + length_ns) - info->start_ns;
}

struct source *source_retime(struct source *source, struct retiming retiming)
{
    struct retimed *retimed = NEW(struct retimed);

    /* The description's strings stay the inner source's. */
    *retimed = (struct retimed){
        {.info = source->info, .scan = on_scan, .close = on_close},
        source,
        retiming,
        shortest_way(retiming),
        find_setbacks(&retiming),
    };
    if (profile_has_times(&source->info))
        convert_extent(&retimed->way, source->clocks, &retimed->source.info);
    return &retimed->source;
}
