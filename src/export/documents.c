#include "export/documents.h"

#include <inttypes.h>

#include "query/timeline.h"

/* Leaves the key out for the empty string. */
static void set_known(json_t *object, const char *key, const struct catalog *catalog, string_id id)
{
    if (id)
        json_set(object, key, json_text(catalog_string(catalog, id)));
}

static void set_place(json_t *object, const struct catalog *catalog, string_id file, uint32_t line)
{
    set_known(object, "file", catalog, file);
    if (line)
        json_set(object, "line", json_integer(line));
}

static void set_weights(json_t *object, uint64_t self, uint64_t total)
{
    json_set(object, "self", json_unsigned(self));
    json_set(object, "total", json_unsigned(total));
}

static void set_counts(json_t *object, const struct profile_info *info)
{
    json_set(object, "samples", json_unsigned(info->samples));
    json_set(object, "lost", json_unsigned(info->lost));
    json_set(object, "truncated", json_unsigned(info->truncated));
}

/* A date by the wall clock, or null if the source has none; and a reading by any other clock. */
static void set_time(json_t *object, const char *key, const struct profile_info *info,
                     int64_t time_ns)
{
    if (info->clock.id != CLOCK_ID_REALTIME)
        json_set(object, key, json_text(clock_face_text(info->clock, time_ns).text));
    else
        json_set(object, key, json_text(profile_has_dates(info) ? rfc3339(time_ns, 0).text : NULL));
}

static void set_clock(json_t *document, const struct profile_info *info)
{
    const struct clock_quality *quality = &info->clock_quality;
    json_t *clock = json_object();

    json_set(document, "clock", clock);
    json_set(clock, "name", json_text(clock_name(info->clock.id)));
    json_set(clock, "offset", json_sprintf("%" PRId64, info->clock.offset));

    json_t *available = json_add_array(clock, "available");
    for (int id = 0; id < CLOCK_ID_COUNT; id++)
        if (id == CLOCK_ID_REALTIME || quality->available >> id & 1)
            json_array_append_new(available, json_text(clock_name(id)));
    if (!quality->available)
        return;
    json_set(clock, "method", json_text(quality->has_perf_page ? "perf-page" : "calibrated"));
    json_set(clock, "anchors", json_unsigned(quality->anchors));
    json_set(clock, "error_ns", quality->error_ns ? json_unsigned(quality->error_ns) : json_null());
    json_set(clock, "tsc_hz", quality->tsc_hz ? json_unsigned(quality->tsc_hz) : json_null());
}

/* Left out where there is nothing to say, as for most recordings. */
static void set_coverage(json_t *document, const struct profile_info *info)
{
    const struct coverage *coverage = &info->coverage;

    if (coverage_gap_ns(coverage)) {
        json_t *gaps = json_object();

        json_set(gaps, "total_ns", json_unsigned(coverage_gap_ns(coverage)));
        json_set(gaps, "not_running_ns", json_unsigned(coverage->gap_ns[GAP_NOT_RUNNING]));
        json_set(gaps, "over_budget_ns", json_unsigned(coverage->gap_ns[GAP_OVER_BUDGET]));
        json_set(gaps, "no_room_ns", json_unsigned(coverage->gap_ns[GAP_NO_ROOM]));
        set_time(gaps, "longest_start", info, coverage->longest_gap.start_ns);
        set_time(gaps, "longest_end", info, coverage->longest_gap.end_ns);
        json_set(document, "gaps", gaps);
    }
    if (coverage->max_millihertz)
        json_set(document, "rate_hz",
                 json_pack("{sfsf}", "min", (double)coverage->min_millihertz / 1000, "max",
                           (double)coverage->max_millihertz / 1000));
    if (coverage->interval_ns)
        json_set(document, "resolution_ns", json_integer(coverage->interval_ns));
    if (coverage->rounded) {
        json_t *rounded = json_object();

        set_time(rounded, "since", info, info->start_ns);
        set_time(rounded, "until", info, info->start_ns + info->duration_ns);
        json_set(document, "rounded", rounded);
    }
}

static void set_notes(json_t *document, const struct profile_info *info)
{
    json_t *notes = json_add_array(document, "notes");

    vector_for_each (note, &info->notes)
        json_array_append_new(notes, json_text(*note));
}

json_t *info_document(const struct profile_info *info)
{
    json_t *document = json_object();

    json_set(document, "engine", json_text(info->engine));
    json_set(document, "kernel", json_boolean(info->kernel));
    set_counts(document, info);
    set_time(document, "start", info, info->start_ns);
    json_set(document, "duration_ns", json_integer(info->duration_ns));

    json_t *events = json_add_array(document, "events");
    for (size_t i = 0; i < info->event_count; i++) {
        json_t *event = json_add_object(events);

        json_set(event, "name", json_text(info->events[i].name));
        json_set(event, "unit", json_text(info->events[i].unit));
        json_set(event, "samples", json_unsigned(info->events[i].samples));
        json_set(event, "weight", json_unsigned(info->events[i].weight));
    }

    json_set(document, "start_ns", json_sprintf("%" PRId64, info->start_ns));
    json_set(document, "target", json_text(info->target));
    json_set(document, "host", json_text(info->host));
    json_set(document, "kernel_release", json_text(info->kernel_release));
    json_set(document, "unfinished", json_boolean(info->unfinished));
    set_clock(document, info);
    set_coverage(document, info);
    set_notes(document, info);
    return document;
}

static void describe_row(json_t *object, const struct table *table, const struct row *row)
{
    const struct catalog *catalog = table->catalog;

    json_set(object, "name", json_text(row->name));
    set_weights(object, row->self, row->total);
    if (table->by == BY_FUNCTION || table->by == BY_LINE)
        set_known(object, "object", catalog, catalog_object(catalog, row->frame.object).path);
    if (table->by == BY_FUNCTION && row->objects > 1)
        json_set(object, "objects", json_integer(row->objects));
    if (table->by == BY_FUNCTION && row->always_inlined)
        json_set(object, "inlined", json_true());
    if (table->by == BY_LINE) {
        set_known(object, "function", catalog, row->frame.function);
        set_place(object, catalog, row->frame.file, row->frame.line);
    }
    if (table->by == BY_PROCESS || table->by == BY_THREAD)
        json_set(object, "pid", json_integer(row->pid));
    if (table->by == BY_THREAD)
        json_set(object, "tid", json_integer(row->tid));
    if (table->by == BY_TIME)
        json_set(object, "time", json_text(clock_face_text(table->clock, row->start_ns).text));
    if (row->gap_ns)
        json_set(object, "gap_ns", json_unsigned(row->gap_ns));
}

json_t *report_document(const struct profile_info *info, const struct table *table, size_t max_rows)
{
    json_t *document = json_object();

    json_set(document, "event", json_text(info->events[0].name));
    json_set(document, "unit", json_text(info->events[0].unit));
    json_set(document, "total", json_unsigned(info->events[0].weight));
    set_counts(document, info);
    set_coverage(document, info);
    if (info->notes.count)
        set_notes(document, info);
    if (table->by == BY_TIME)
        json_set(document, "interval_ns", json_integer(table->interval_ns));

    json_t *rows = json_add_array(document, "rows");
    for (size_t i = 0; i < MIN(table->rows.count, max_rows); i++)
        describe_row(json_add_object(rows), table, &table->rows.items[i]);
    return document;
}

json_t *call_tree_document(const struct call_tree *tree)
{
    json_t *nodes = json_array();

    vector_for_each (node, &tree->nodes) {
        json_t *object = json_add_object(nodes);

        json_set(object, "name", json_text(node->name));
        json_set(object, "depth", json_integer(node->depth));
        set_weights(object, node->self, node->total);
        if (node->recursive)
            json_set(object, "recursive", json_true());
        if (node->inlined)
            json_set(object, "inlined", json_true());
    }
    return nodes;
}

static void add_lines(json_t *lines, const struct catalog *catalog,
                      const struct annotated_file *file)
{
    vector_for_each (line, &file->lines) {
        json_t *object = json_add_object(lines);

        set_place(object, catalog, file->path, line->number);
        set_weights(object, line->weight.self, line->weight.total);
        json_set(object, "text", json_text(source_text_line(&file->text, line->number)));
    }
}

static void add_instructions(json_t *instructions, const struct catalog *catalog,
                             const struct listing *listing)
{
    vector_for_each (listed, &listing->instructions) {
        json_t *object = json_add_object(instructions);

        json_set(object, "address", json_address(listed->address));
        set_weights(object, listed->weight.self, listed->weight.total);
        json_set(object, "text",
                 json_text(listed->text ? catalog_string(catalog, listed->text) : NULL));
        set_known(object, "target", catalog, listed->target);
        set_known(object, "field", catalog, listed->field);
        set_place(object, catalog, listed->file, listed->line);
        set_known(object, "object", catalog, catalog_object(catalog, listing->object).path);
        set_known(object, "inlined_into", catalog, listing->host);
    }
}

json_t *annotation_document(const struct profile_info *info, const struct annotation *annotation)
{
    json_t *document = json_object();

    json_set(document, "function", json_text(annotation->function));
    json_set(document, "event", json_text(info->events[0].name));
    json_set(document, "unit", json_text(info->events[0].unit));
    set_weights(document, annotation->weight.self, annotation->weight.total);

    json_t *lines = json_add_array(document, "lines");
    vector_for_each (file, &annotation->files)
        add_lines(lines, annotation->catalog, file);

    json_t *instructions = json_add_array(document, "instructions");
    vector_for_each (listing, &annotation->listings)
        add_instructions(instructions, annotation->catalog, listing);
    return document;
}
