#include "layout/evidence.h"

#include "base/buffer.h"
#include "base/map.h"
#include "query/resolver.h"

/* Past this many, new hits are kept without their thread and caller. */
#define MAX_HITS_BY_THREAD (1 << 21)

struct place {
    uint64_t address, caller;
    uint32_t image, process, tid, reserved;
};

struct collector {
    struct sink sink;
    struct evidence *evidence;
    const struct catalog *catalog;
};

size_t preferred_event(const char *const *names, size_t count)
{
    static const char *const wanted[] = {"dc-misses", "cpu"};

    for (size_t w = 0; w < ARRAY_SIZE(wanted); w++)
        for (size_t i = 0; i < count; i++)
            if (strcasecmp(names[i], wanted[w]) == 0)
                return i;
    return 0;
}

/* As in "cycles:upp" or "cpu/mem-loads/ppp". One p allows a constant skid, and P allows any. */
static bool has_precise_modifier(const char *event)
{
    size_t levels = 0;
    const char *at = event + strlen(event);

    while (at > event && strchr("ukhIGHpPSDWebR", at[-1]))
        levels += *--at == 'p';
    return levels >= 2 && at > event && strchr(":/", at[-1]);
}

enum skid skid_of_event(const char *name)
{
    /* A fault is reported at the instruction that caused it. */
    if (strstr(name, "-faults") || strcmp(name, "faults") == 0 || strstr(name, "faults:") == name)
        return SKID_NONE;
    /* Without counters perf falls back to a timer, and calls it "cpu-clock:ppp". */
    return has_precise_modifier(name) && !strstr(name, "-clock") ? SKID_NONE : SKID_LIKELY;
}

static uint32_t image_for(struct collector *collector, object_id id)
{
    struct evidence *evidence = collector->evidence;
    struct object object = catalog_object(collector->catalog, id);
    uint32_t image = record_table_intern(&evidence->objects, &id, sizeof(id));

    if (image == evidence->images.count)
        vector_push(&evidence->images,
                    (struct object_image){
                        .kind = object.kind,
                        .path = xstrdup(catalog_string(collector->catalog, object.path)),
                        .build_id = xstrdup(catalog_string(collector->catalog, object.build_id)),
                    });
    return image;
}

static uint64_t caller_of(const struct catalog *catalog, stack_id id)
{
    struct frame leaf = catalog_frame(catalog, catalog_stack(catalog, id).frame);
    stack_id parent = stack_without_inlined(catalog, id).parent;
    struct frame caller = catalog_frame(catalog, catalog_stack(catalog, parent).frame);

    return caller.object == leaf.object && (caller.flags & FRAME_RETURN) ? caller.address : 0;
}

static struct hit *hit_for(struct collector *collector, struct frame frame,
                           const struct sample *sample)
{
    struct evidence *evidence = collector->evidence;
    struct task task = catalog_task(collector->catalog, sample->task);
    struct place place = {frame.address, .image = image_for(collector, frame.object)};

    if (evidence->hits.count < MAX_HITS_BY_THREAD)
        place.caller = caller_of(collector->catalog, sample->stack);
    if (task.tid && evidence->hits.count < MAX_HITS_BY_THREAD) {
        /* The kernel's objects are shared by all of a host's processes. */
        uint32_t process[] = {task.host, evidence->is_kernel ? 0 : task.pid};

        place.process = 1 + record_table_intern(&evidence->processes, process, sizeof(process));
        place.tid = task.tid;
    }

    uint32_t id = record_table_intern(&evidence->places, &place, sizeof(place));
    if (id == evidence->hits.count)
        vector_push(&evidence->hits, (struct hit){place.image, place.process, place.tid,
                                                  place.address, .first_ns = INT64_MAX,
                                                  .last_ns = INT64_MIN, .caller = place.caller});
    return &evidence->hits.items[id];
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct collector *collector = container_of(sink, struct collector, sink);
    struct evidence *evidence = collector->evidence;
    const struct catalog *catalog = collector->catalog;

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, sample->stack).frame);
        enum object_kind kind = catalog_object(catalog, frame.object).kind;
        bool in_kernel = is_kernel_kind(kind);

        /* Some formats say that a frame is the kernel's, but not where in it. */
        if (in_kernel ? !frame.address && kind == OBJECT_KERNEL : kind != OBJECT_ELF)
            continue;
        if (in_kernel != evidence->is_kernel) {
            evidence->other_side += sample->weight;
            continue;
        }

        struct hit *hit = hit_for(collector, frame, sample);
        hit->weight += sample->weight;
        hit->samples += sample->count;
        evidence->images.items[hit->image].weight += sample->weight;
    }
    return NULL;
}

struct error *evidence_from_query(struct query *query, bool is_kernel, struct evidence *out)
{
    struct collector collector = {{add_samples}, out, query_catalog(query)};

    out->query = query;
    out->is_kernel = is_kernel;
    TRY(query_scan(query, 0, &collector.sink));
    out->event = query_info(query)->events[0];
    out->skid = skid_of_event(out->event.name);
    return NULL;
}

/* Adds no hit, though a live store may have grown since the first scan: others point to them. */
struct timer {
    struct sink sink;
    const struct catalog *catalog;
    struct map hits; /* by timer_key() */
};

static uint64_t timer_key(object_id object, uint64_t address, uint64_t caller, uint32_t tid)
{
    return hash_word(hash_word(hash_word(0, address), caller), (uint64_t)object << 32 | tid);
}

static struct error *add_times(struct sink *sink, const struct sample *samples, size_t count)
{
    struct timer *timer = container_of(sink, struct timer, sink);
    const struct catalog *catalog = timer->catalog;

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct frame frame = catalog_frame(catalog, catalog_stack(catalog, sample->stack).frame);
        uint32_t tid = catalog_task(catalog, sample->task).tid;
        uint64_t caller = caller_of(catalog, sample->stack);
        struct hit *hit =
            map_get(&timer->hits, timer_key(frame.object, frame.address, caller, tid));

        if (hit) {
            hit->first_ns = MIN(hit->first_ns, sample->time_ns);
            hit->last_ns = MAX(hit->last_ns, sample->time_ns);
        }
    }
    return NULL;
}

struct error *evidence_add_times(struct evidence *evidence)
{
    struct timer timer = {{add_times}, query_catalog(evidence->query)};
    const object_id *objects = evidence->objects.records;

    vector_for_each (hit, &evidence->hits)
        map_insert(&timer.hits, timer_key(objects[hit->image], hit->address, hit->caller, hit->tid))
            ->pointer = hit;

    struct error *error = query_scan(evidence->query, NEED_TIMES, &timer.sink);
    map_free(&timer.hits);
    evidence->has_times = true;
    return error;
}

static struct error *choose_label(const struct address_info *info, const char *event, uint32_t *out)
{
    SCOPED(buffer_free) struct buffer list = {0};

    if (!info->counts.count)
        return error_with_hint(error_new("the CSV has no samples"),
                               "extract it again, for an object and a time that have some");
    if (!event) {
        *out = preferred_event((const char *const *)info->labels.items, info->labels.count);
        return NULL;
    }
    for (*out = 0; *out < info->labels.count; ++*out) {
        if (strcasecmp(info->labels.items[*out], event) == 0)
            return NULL;
        buffer_printf(&list, "%s%s", *out ? ", " : "", info->labels.items[*out]);
    }
    return error_with_hint(error_new("the CSV has no event '%s'", event), "it has %s",
                           buffer_text(&list));
}

static struct hit locate(const struct evidence *evidence, const struct loaded_file *files,
                         uint64_t address)
{
    uint32_t best = 0;

    for (uint32_t i = 1; i < evidence->images.count; i++)
        if (files[i].address <= address &&
            (files[i].address > files[best].address || files[best].address > address))
            best = i;

    uint64_t base =
        files[best].has_address ? files[best].address : evidence->images.items[best].origin;
    return (struct hit){.image = best, .address = address - base};
}

struct error *evidence_from_csv(const struct address_info *info, const char *event,
                                const struct loaded_file *files, size_t file_count, bool is_kernel,
                                const struct image_search *search, struct evidence *out)
{
    uint32_t label = 0;

    TRY(choose_label(info, event, &label));
    out->event = (struct event_info){info->labels.items[label], UNIT_COUNT, info->totals[label],
                                     info->totals[label]};
    out->skid = skid_of_event(out->event.name);
    out->is_kernel = is_kernel;
    for (size_t i = 0; i < file_count; i++) {
        struct object_image image = {0};

        TRY(object_image_from_file(files[i].path, is_kernel, search->debug, &image));
        object_image_open(&image, search);
        vector_push(&out->images, image);
        if (image.problem)
            return TAKE(out->images.items[i].problem);
    }
    vector_for_each (count, &info->counts) {
        if (count->label != label)
            continue;

        struct hit hit = locate(out, files, count->address);
        hit.weight = hit.samples = count->samples;
        out->images.items[hit.image].weight += hit.weight;
        vector_push(&out->hits, hit);
    }
    return NULL;
}

void evidence_free(struct evidence *evidence)
{
    vector_for_each (image, &evidence->images)
        object_image_free(image);
    vector_free(&evidence->images);
    vector_free(&evidence->hits);
    record_table_free(&evidence->places);
    record_table_free(&evidence->processes);
    record_table_free(&evidence->objects);
}
