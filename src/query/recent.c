#include "query/recent.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "profile/translate.h"

#define SLICES_PER_WINDOW 10
/* The first slices are short, so that there is soon something to see. */
#define MIN_SLICE_NS (250 * NS_PER_MS)
#define MAX_SLICE_NS (2 * NS_PER_SECOND)
#define MAX_SLICE_BYTES (MAX_RECENT_BYTES / 8)

/* A stretch of the window. It has its own catalog, so dropping it frees all that only it used, and
 * once it is published it never changes, so it is read without the lock. */
struct slice {
    atomic_uint owners;
    int64_t start_ns, end_ns;
    struct catalog *catalog;
    VECTOR(struct sample) sums;
    uint64_t lost;
    struct profile_info notes;
};

typedef VECTOR(struct slice *) slice_list;

struct recent {
    /* The writer's. */
    struct sink sink;
    int64_t window_ns, started_ns;
    struct slice *open;
    struct translator translator; /* into the open slice */
    uint32_t generation;          /* of the catalog that it translates from */
    struct map sum_of;            /* a sample's key to its index in the open slice, plus one */
    bool is_full;

    pthread_mutex_t lock;
    slice_list published; /* oldest first */
    bool has_moved;

    /* The reader's. */
    struct source source;
    slice_list shown;
};

static void slice_release(struct slice *slice)
{
    if (atomic_fetch_sub(&slice->owners, 1) > 1)
        return;
    catalog_free(slice->catalog);
    vector_free(&slice->sums);
    profile_info_free(&slice->notes);
    free(slice);
}

static void release_all(slice_list *slices)
{
    vector_for_each (slice, slices)
        slice_release(*slice);
    vector_free(slices);
}

static size_t slice_bytes(const struct slice *slice)
{
    return catalog_bytes(slice->catalog) + slice->sums.capacity * sizeof(struct sample);
}

static void open_slice(struct recent *recent, int64_t now_ns)
{
    recent->open = NEW(struct slice);
    *recent->open = (struct slice){1, now_ns, .catalog = catalog_new()};
    translator_free(&recent->translator);
    recent->translator.to = recent->open->catalog;
    map_free(&recent->sum_of);
    recent->is_full = false;
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct recent *recent = container_of(sink, struct recent, sink);
    struct slice *slice = recent->open;

    if (recent->generation != recent->translator.from->generation)
        translator_free(&recent->translator);
    recent->generation = recent->translator.from->generation;

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct sample sum = {
            .stack = translate_stack(&recent->translator, sample->stack),
            .task = translate_task(&recent->translator, sample->task),
            .event = sample->event,
            .state = sample->state,
        };
        uint64_t key =
            (((uint64_t)sum.stack << 24 | sum.task) * MAX_EVENTS + sum.event) * STATE_COUNT;
        struct map_entry *entry = map_insert(&recent->sum_of, key + sum.state);

        if (!entry->number) {
            vector_push(&slice->sums, sum);
            entry->number = slice->sums.count;
        }
        slice->sums.items[entry->number - 1].weight += sample->weight;
        slice->sums.items[entry->number - 1].count += sample->count;
    }
    recent->is_full = slice_bytes(slice) > MAX_SLICE_BYTES;
    return NULL;
}

static struct error *add_mark(struct sink *sink, const struct mark *mark)
{
    struct slice *slice = container_of(sink, struct recent, sink)->open;

    if (mark->kind == MARK_LOSS)
        slice->lost += mark->loss.samples;
    if (mark->kind == MARK_NOTE)
        profile_info_add_note(&slice->notes, mark->note);
    return NULL;
}

static void drop_oldest(slice_list *slices, int64_t window_start_ns)
{
    size_t kept = 0, bytes = 0;

    for (; kept < slices->count; kept++) {
        const struct slice *slice = slices->items[slices->count - 1 - kept];
        int64_t middle_ns = slice->start_ns + (slice->end_ns - slice->start_ns) / 2;

        bytes += slice_bytes(slice);
        if (kept && (middle_ns < window_start_ns || bytes > MAX_RECENT_BYTES))
            break;
    }

    size_t dropped = slices->count - kept;
    for (size_t i = 0; i < dropped; i++)
        slice_release(slices->items[i]);
    memmove(slices->items, slices->items + dropped, kept * sizeof(*slices->items));
    slices->count = kept;
}

void recent_finish(struct recent *recent, int64_t now_ns)
{
    recent->open->end_ns = now_ns;
    pthread_mutex_lock(&recent->lock);
    vector_push(&recent->published, recent->open);
    drop_oldest(&recent->published, now_ns - recent->window_ns);
    recent->has_moved = true;
    pthread_mutex_unlock(&recent->lock);
    open_slice(recent, now_ns);
}

void recent_advance(struct recent *recent, int64_t now_ns)
{
    int64_t start_ns = recent->open->start_ns;
    int64_t usual_ns = MIN(recent->window_ns / SLICES_PER_WINDOW, MAX_SLICE_NS);
    int64_t length_ns = MAX(MIN(usual_ns, start_ns - recent->started_ns), MIN_SLICE_NS);

    if (recent->is_full || now_ns - start_ns >= length_ns)
        recent_finish(recent, now_ns);
}

static struct error *scan_slice(const struct slice *slice, uint32_t events, struct catalog *catalog,
                                struct sink *sink)
{
    SCOPED(translator_free) struct translator translator = {slice->catalog, catalog};
    AUTO_VECTOR(struct sample) samples = {0};

    vector_for_each (sum, &slice->sums) {
        struct sample sample = *sum;

        if (!(events >> sample.event & 1))
            continue;
        sample.stack = translate_stack(&translator, sample.stack);
        sample.task = translate_task(&translator, sample.task);
        vector_push(&samples, sample);
    }
    TRY(sink_add(sink, samples.items, samples.count));
    return slice->lost ? sink_mark(sink, &(struct mark){MARK_LOSS, .loss.samples = slice->lost})
                       : NULL;
}

static struct error *scan(struct source *source, const struct selection *selection,
                          struct catalog *catalog, struct sink *sink)
{
    vector_for_each (slice, &container_of(source, struct recent, source)->shown)
        TRY(scan_slice(*slice, selection->events, catalog, sink));
    return NULL;
}

bool recent_refresh(struct recent *recent)
{
    slice_list latest = {0};

    pthread_mutex_lock(&recent->lock);
    for (size_t i = 0; recent->has_moved && i < recent->published.count; i++) {
        atomic_fetch_add(&recent->published.items[i]->owners, 1);
        vector_push(&latest, recent->published.items[i]);
    }
    recent->has_moved = false;
    pthread_mutex_unlock(&recent->lock);
    if (!latest.count)
        return false;

    struct profile_info *info = &recent->source.info;
    release_all(&recent->shown);
    recent->shown = latest;
    info->duration_ns = latest.items[latest.count - 1]->end_ns - latest.items[0]->start_ns;
    vector_for_each (slice, &latest)
        vector_for_each (note, &(*slice)->notes.notes)
            profile_info_add_note(info, *note);
    return true;
}

struct recent *recent_new(struct profile_info *info, const struct catalog *catalog,
                          int64_t window_ns, int64_t now_ns)
{
    struct recent *recent = NEW(struct recent);

    *recent = (struct recent){
        .sink = {add_samples, add_mark},
        .window_ns = window_ns,
        .started_ns = now_ns,
        .translator = {catalog},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .source = {*info, scan},
    };
    *info = (struct profile_info){0};
    open_slice(recent, now_ns);
    return recent;
}

void recent_free(struct recent *recent)
{
    slice_release(recent->open);
    translator_free(&recent->translator);
    map_free(&recent->sum_of);
    release_all(&recent->published);
    release_all(&recent->shown);
    profile_info_free(&recent->source.info);
    free(recent);
}

struct sink *recent_sink(struct recent *recent)
{
    return &recent->sink;
}

struct source *recent_source(struct recent *recent)
{
    return &recent->source;
}
