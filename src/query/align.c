#include "query/align.h"

#include "query/merge.h"
#include "query/retimed.h"

struct alignment {
    struct clock_face face;
    struct clock_quality quality;
    /* The first source that follows a guest, or NULL. */
    const struct source *host;
    const char *host_name;
};

struct clock_map *source_clock_map(const struct source *source)
{
    return source->clocks ? clock_map_new(source->clocks) : NULL;
}

struct error *require_clock(const char *name, const struct clock_map *map, enum clock_id id)
{
    if (map ? clock_map_stretches(map, id) : id == CLOCK_ID_REALTIME)
        return NULL;
    if (!map)
        return error_with_hint(
            error_new("%s has only wall-clock times", name),
            "--clock %s needs samples as 'perch record' or the daemon wrote them", clock_name(id));
    if (!clock_map_stretches(map, CLOCK_ID_TSC))
        return error_with_hint(error_new("%s has too few readings of the TSC", name),
                               "only x86-64 has one; --clock monotonic works everywhere");
    if (!clock_map_stretches(map, CLOCK_ID_GUEST_TSC))
        return error_with_hint(error_new("%s has no guest's clocks", name),
                               "record on the host with --guest VMM_PID, and give that with -i");
    return error_with_hint(error_new("%s has no kvmclock: no pvclock parameters arrived", name),
                           "use --clock guest-tsc, or record for longer: KVM can take 5 minutes");
}

static uint64_t boot_of(const struct source *source)
{
    return source->clocks->anchors.items[0].boot;
}

/* Whether, taking the TSC of `own` for the guest's, the two were recorded at the same time. */
static bool is_of_guest(const struct clock_history *clocks, const struct clock_map *own,
                        const struct clock_history *host, struct clock_map *host_map)
{
    uint64_t tsc;
    int64_t start_ns;

    if (!clock_map_stretches(own, CLOCK_ID_TSC) ||
        !clock_map_stretches(host_map, CLOCK_ID_GUEST_TSC))
        return false;
    clock_map_read(own, CLOCK_ID_TSC, clocks->start_ns, &tsc);
    clock_map_find(host_map, CLOCK_ID_GUEST_TSC, tsc, &start_ns);
    return start_ns <= host->end_ns &&
           (__int128)start_ns + clocks->end_ns - clocks->start_ns >= host->start_ns;
}

/* Gives `retiming` the host's map, if there is a host and `source` is of its guest. */
static void relate(const struct alignment *alignment, struct source *source, const char *name,
                   struct retiming *retiming)
{
    if (!alignment->host || !retiming->own || boot_of(source) == boot_of(alignment->host))
        return;

    AUTO(clock_map) struct clock_map *host_map = source_clock_map(alignment->host);
    bool fits = is_of_guest(source->clocks, retiming->own, alignment->host->clocks, host_map);
    AUTO_FREE char *note =
        xasprintf(fits ? "%s is of the guest in %s, and is placed by its TSC"
                       : "%s does not fit the guest in %s, and keeps its own clocks",
                  name, alignment->host_name);

    profile_info_add_note(&source->info, note);
    if (fits)
        retiming->host = TAKE(host_map);
}

static void add_quality(struct clock_quality *all, const struct retiming *retiming, bool is_first)
{
    struct clock_quality own = {0};

    if (retiming->own)
        own = clock_map_quality(retiming->own);
    if (retiming->host) {
        struct clock_quality through = clock_map_quality(retiming->host);

        through.anchors = own.anchors;
        through.error_ns = own.error_ns && through.error_ns ? own.error_ns + through.error_ns : 0;
        own = through;
    }
    if (is_first) {
        *all = own;
        return;
    }
    all->available &= own.available;
    all->anchors += own.anchors;
    all->error_ns = all->error_ns && own.error_ns ? MAX(all->error_ns, own.error_ns) : 0;
    all->has_perf_page &= own.has_perf_page;
}

static struct error *plan(struct alignment *alignment, struct source *source, const char *name,
                          bool is_first, struct retiming *out)
{
    out->own = source_clock_map(source);
    relate(alignment, source, name, out);

    const struct clock_map *map = out->host ?: out->own;
    TRY(require_clock(out->host ? alignment->host_name : name, map, alignment->face.id));
    if (!alignment->face.hz && map)
        alignment->face.hz = clock_map_hz(map, alignment->face.id);
    add_quality(&alignment->quality, out, is_first);
    out->face = alignment->face;
    /* Left to its own wall clock, a source can skip and add up what is not needed. */
    if (out->face.id == CLOCK_ID_REALTIME && out->own && !out->host &&
        (source->clocks->is_partial || !retiming_sets_back(out)))
        clock_map_free(TAKE(out->own));
    return NULL;
}

/* For clocks that start again with each boot. */
static void note_other_boots(struct source **sources, const struct retiming *retimings,
                             size_t count)
{
    const struct source *first = NULL;

    for (size_t i = 0; i < count; i++) {
        if (retimings[i].face.id == CLOCK_ID_REALTIME || retimings[i].host)
            continue;
        first = first ?: sources[i];
        if (boot_of(sources[i]) != boot_of(first))
            profile_info_add_note(&sources[i]->info, "the sources are of different boots or "
                                                     "machines, so only realtime lines them up");
    }
}

static int64_t settle(struct moment moment, const struct profile_info *info, struct clock_map *map,
                      int64_t open_ns)
{
    struct clock_face face = info->clock;
    int64_t monotonic_ns;
    uint64_t reading;

    if (profile_has_dates(info) || !moment_is_set(moment))
        return moment_date(moment, open_ns);
    if (moment.is_reading || moment.is_seconds)
        return moment.is_reading ? clock_face_time(face, moment.number) : moment.number;
    if (face.id == CLOCK_ID_REALTIME)
        return moment.date_ns;
    clock_map_find(map, CLOCK_ID_REALTIME, moment.date_ns, &monotonic_ns);
    /* Before the boot, a counter would wrap round to the far future. */
    clock_map_read(map, face.id, MAX(monotonic_ns, 0), &reading);
    return clock_face_time(face, (int64_t)(reading + face.offset));
}

/* The times of such a file count from a moment that it does not record. */
static bool lacks_date(const struct profile_info *info, struct moment moment)
{
    return info->clock.id == CLOCK_ID_REALTIME && profile_has_times(info) &&
           !profile_has_dates(info) && moment_is_only_date(moment) &&
           moment.date_ns > EARLIEST_DATE_NS;
}

struct error *filter_settle(struct filter *filter, const struct profile_info *info,
                            struct clock_map *map)
{
    struct time_window window = filter->window;

    if (lacks_date(info, window.since) || lacks_date(info, window.until))
        return error_with_hint(error_new("the source has no dates to select by"),
                               "give seconds as in 812.25; 'perch info' shows where they start");
    filter->window = (struct time_window){0};
    filter->since_ns = settle(window.since, info, map, filter->since_ns);
    filter->until_ns = settle(window.until, info, map, filter->until_ns);
    if (filter->since_ns <= filter->until_ns || !moment_is_set(window.since) ||
        !moment_is_set(window.until))
        return NULL;
    return error_with_hint(
        error_new("the selected time ends before it starts"),
        profile_has_dates(info)
            ? "a bare number means seconds ago, so the larger one comes first"
            : "a whole number is in the clock's unit; write seconds as in 812.0");
}

struct time_range filter_wall_range(const struct filter *filter)
{
    __int128 offset_ns = filter->clock.offset;

    if (filter->clock.id != CLOCK_ID_REALTIME)
        return (struct time_range){INT64_MIN, INT64_MAX};
    return (struct time_range){
        move_edge(moment_date(filter->window.since, filter->since_ns), -offset_ns),
        move_edge(moment_date(filter->window.until, filter->until_ns), -offset_ns),
    };
}

struct error *source_align(struct source **sources, const char *const *names, size_t count,
                           struct filter *filter, struct source **out)
{
    AUTO_FREE struct retiming *retimings = xcalloc(count, sizeof(*retimings));
    struct alignment alignment = {filter->clock};
    AUTO(source) struct source *merged = NULL;
    struct error *error = NULL;

    for (size_t i = count; i-- > 0;) {
        if (sources[i]->clocks && sources[i]->clocks->guest_scales.count) {
            alignment.host = sources[i];
            alignment.host_name = names[i];
        }
    }
    for (size_t i = 0; i < count && !error; i++)
        error = plan(&alignment, sources[i], names[i], i == 0, &retimings[i]);
    if (!error)
        note_other_boots(sources, retimings, count);
    for (size_t i = 0; i < count; i++) {
        if (error) {
            clock_map_free(retimings[i].own);
            clock_map_free(retimings[i].host);
            source_close(sources[i]);
        } else if (retimings[i].own || retimings[i].face.offset) {
            sources[i] = source_retime(sources[i], retimings[i]);
        }
    }
    TRY(error ?: source_merge(sources, count, &merged));
    merged->info.clock = filter->clock = alignment.face;
    merged->info.clock_quality = alignment.quality;
    TRY(filter_settle(filter, &merged->info, retimings[0].host ?: retimings[0].own));
    *out = TAKE(merged);
    return NULL;
}
