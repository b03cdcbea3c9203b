#include "query/diff_side.h"

#include "base/file.h"

#define LONG_WINDOW_NS (12 * HOUR_NS)
/* Sampling leaves a tail of rare stacks. Counts are weights if three in four are over this. */
#define MAX_RARE_SAMPLES 10000

struct sum {
    struct estimate estimate;
    struct course course;
};

struct adder {
    struct sink sink;
    enum grouping by;
    const struct profile_info *info;
    VECTOR(struct sum) sums; /* by stack, state or task */
    int64_t gap_ns;
};

static int slice_of(const struct profile_info *info, int64_t time_ns)
{
    double part = ((double)time_ns - (double)info->start_ns) / (double)MAX(info->duration_ns, 1);

    return (int)MIN(MAX(part * COURSE_SLICES, 0), COURSE_SLICES - 1);
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct adder *adder = container_of(sink, struct adder, sink);

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        size_t key = groups_frames(adder->by) ? sample->stack
                     : adder->by == BY_STATE  ? sample->state
                                              : sample->task;

        vector_extend_to(&adder->sums, key + 1);

        struct sum *sum = &adder->sums.items[key];
        estimate_add_sample(&sum->estimate, sample);
        sum->course.slices[slice_of(adder->info, sample->time_ns)] += (double)sample->weight;
    }
    return NULL;
}

static struct error *add_gap(struct sink *sink, const struct mark *mark)
{
    struct adder *adder = container_of(sink, struct adder, sink);
    const struct profile_info *info = adder->info;

    if (mark->kind == MARK_GAP) {
        int64_t start_ns = MAX(mark->gap.start_ns, info->start_ns);
        int64_t end_ns = MIN(mark->gap.end_ns, info->start_ns + info->duration_ns);

        adder->gap_ns += end_ns > start_ns ? end_ns - start_ns : 0;
    }
    return NULL;
}

static void adder_free(struct adder *adder)
{
    vector_free(&adder->sums);
}

static string_id keep(struct diff_side *side, const char *text)
{
    return catalog_add_string(side->catalog, text);
}

static struct side_row row_of_stack(struct diff_side *side, struct query *query, enum grouping by,
                                    stack_id stack)
{
    struct catalog *catalog = query_catalog(query);
    struct frame frame = by == BY_OBJECT
                             ? catalog_frame(catalog, catalog_stack(catalog, stack).frame)
                             : resolver_leaf(query_resolver(query), stack);
    struct object object = catalog_object(catalog, frame.object);
    string_id name = frame_row_name(catalog, by, frame);
    const char *text = catalog_string(catalog, name);
    struct side_row row = {keep(side, name == frame.function ? text : path_base_name(text))};

    if (name == frame.function && (frame.flags & FRAME_UNNAMED) && object.kind == OBJECT_ELF) {
        row.unnamed_in.path = keep(side, path_base_name(catalog_string(catalog, object.path)));
        row.unnamed_in.build_id = keep(side, catalog_string(catalog, object.build_id));
    }
    return row;
}

static struct side_row row_of_task(struct diff_side *side, struct catalog *catalog,
                                   enum grouping by, const char *label, uint32_t key)
{
    string_id name = by == BY_PROCESS  ? catalog_task(catalog, key).process
                     : by == BY_THREAD ? catalog_task(catalog, key).comm
                                       : task_row_name(catalog, by, label, key);

    return (struct side_row){keep(side, name ? catalog_string(catalog, name) : NONE_NAME)};
}

static struct profile_info copy_info(const struct profile_info *info)
{
    const struct event_info *event = &info->events[0];

    return (struct profile_info){
        .target = info->target ? xstrdup(info->target) : NULL,
        .kernel = info->kernel,
        .start_ns = info->start_ns,
        .duration_ns = info->duration_ns,
        .samples = info->samples,
        .lost = info->lost,
        .event_count = 1,
        .events = {{xstrdup(event->name), xstrdup(event->unit), event->samples, event->weight}},
    };
}

/* Folded stacks do not say whether their counts are samples, nanoseconds or cycles. As samples, the
 * last two would have no noise. A rare stack has at least one sample, which bounds the noise. */
static void allow_for_weights(struct diff_side *side)
{
    AUTO_FREE VECTOR(uint64_t) counts = {0};

    if (profile_has_times(&side->info))
        return;
    vector_for_each (row, &side->rows)
        vector_push(&counts, row->self.samples);
    vector_sort(&counts, compare_uint64);

    uint64_t step = counts.count ? counts.items[counts.count / 4] : 0;
    if (step <= MAX_RARE_SAMPLES)
        return;
    side->assumed_step = step;
    side->total = (struct estimate){0};
    vector_for_each (row, &side->rows) {
        row->self.variance *= (double)step;
        row->self.samples = MAX((row->self.samples + step / 2) / step, 1);
        estimate_add(&side->total, row->self);
    }
}

struct error *diff_side_collect(struct query *query, enum grouping by, const char *label,
                                struct diff_side *out)
{
    SCOPED(adder_free) struct adder adder = {{add_samples, add_gap}, by, query_info(query)};

    /* Adding samples up hides how their weights vary, so only a long window allows it. */
    TRY(query_scan_coarsely(query,
                            NEED_ONLY_SPREAD | (groups_frames(by) ? NEED_NO_TASKS : NEED_NO_STACKS),
                            adder.info->duration_ns > LONG_WINDOW_NS ? HOUR_NS : 0, &adder.sink));
    out->catalog = catalog_new();
    out->info = copy_info(query_info(query));
    out->sampled_ns = MAX(out->info.duration_ns - adder.gap_ns, 0);
    for (uint32_t key = 0; key < adder.sums.count; key++) {
        if (!(adder.sums.items[key].estimate.weight > 0))
            continue;

        struct side_row row = groups_frames(by)
                                  ? row_of_stack(out, query, by, key)
                                  : row_of_task(out, query_catalog(query), by, label, key);
        row.self = adder.sums.items[key].estimate;
        row.course = adder.sums.items[key].course;
        estimate_add(&out->total, row.self);
        vector_push(&out->rows, row);
        TRY(query_tick(query, ACTIVITY_RESOLVING, key, adder.sums.count));
    }
    allow_for_weights(out);
    return NULL;
}

void diff_side_allow_fractions(struct diff_side *side)
{
    struct event_info *event = &side->info.events[0];

    if (strcmp(event->unit, UNIT_COUNT) != 0)
        return;
    vector_for_each (row, &side->rows)
        row->self = estimate_scaled(row->self, MILLION);
    side->total = estimate_scaled(side->total, MILLION);
    event->weight = MIN(event->weight, UINT64_MAX / MILLION) * MILLION;
    free(event->unit);
    event->unit = xstrdup(UNIT_MILLIONTHS);
}

void diff_side_free(struct diff_side *side)
{
    if (side->catalog)
        catalog_free(side->catalog);
    vector_free(&side->rows);
    profile_info_free(&side->info);
    *side = (struct diff_side){0};
}
