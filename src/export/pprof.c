#include "export/pprof.h"

#include "base/affix.h"
#include "export/pprof_tables.h"

#define ROWS_PER_TICK 256

/* What tells one row of the file from another. */
struct series {
    stack_id stack;
    task_id task;
    uint16_t event, state;
};

struct sum {
    int64_t weight, samples;
};

struct adder {
    struct sink sink;
    struct record_table series;
    VECTOR(struct sum) sums; /* by series */
};

struct writer {
    const struct catalog *catalog;
    const struct profile_info *info;
    struct pprof_tables *tables;
    bool counts_samples; /* in a column after the events */
    VECTOR(Pprof__Label) labels;
    VECTOR(Pprof__Label *) label_list;
};

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct adder *adder = container_of(sink, struct adder, sink);

    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        struct series series = {sample->stack, sample->task, sample->event, sample->state};
        uint32_t index = record_table_intern(&adder->series, &series, sizeof(series));

        vector_extend_to(&adder->sums, index + 1);

        struct sum *sum = &adder->sums.items[index];
        sum->samples += sample->count;
        if (__builtin_add_overflow(sum->weight, sample->weight, &sum->weight))
            return error_with_hint(error_new("a stack weighs more than pprof's 63 bits can hold"),
                                   "choose less of the profile, or another format");
    }
    return NULL;
}

static void adder_free(struct adder *adder)
{
    record_table_free(&adder->series);
    vector_free(&adder->sums);
}

static void writer_free(struct writer *writer)
{
    pprof_tables_free(writer->tables);
    vector_free(&writer->labels);
    vector_free(&writer->label_list);
}

static Pprof__ValueType value_type(struct writer *writer, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

    type.type = pprof_string(writer->tables, name);
    type.unit = pprof_string(writer->tables, unit ?: UNIT_COUNT);
    return type;
}

static void put_column(struct writer *writer, const char *name, const char *unit)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__ValueType type = value_type(writer, name, unit);

    piece.n_sample_type = 1;
    piece.sample_type = &(Pprof__ValueType *){&type};
    pprof_put(writer->tables, &piece);
}

static void put_comment(struct writer *writer, const char *text)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;

    piece.n_comment = 1;
    piece.comment = &(int64_t){pprof_string(writer->tables, text)};
    pprof_put(writer->tables, &piece);
}

static void put_heading(struct writer *writer)
{
    const struct profile_info *info = writer->info;
    const struct event_info *first = &info->events[0];

    writer->counts_samples = info->event_count < MAX_EVENTS;
    for (size_t i = 0; i < info->event_count; i++) {
        put_column(writer, info->events[i].name, info->events[i].unit);
        writer->counts_samples &= strcmp(info->events[i].name, PPROF_SAMPLES_COLUMN) != 0;
    }
    if (writer->counts_samples)
        put_column(writer, PPROF_SAMPLES_COLUMN, UNIT_COUNT);

    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__ValueType type = value_type(writer, first->name, first->unit);
    piece.time_nanos = info->start_ns;
    piece.duration_nanos = info->duration_ns;
    piece.period_type = &type;
    piece.period = first->samples ? MIN(first->weight / first->samples, INT64_MAX) : 0;
    piece.default_sample_type = type.type;
    pprof_put(writer->tables, &piece);

    vector_for_each (note, &info->notes)
        put_comment(writer, *note);
}

/* pprof drops a label whose value is empty or zero. */
static void add_label(struct writer *writer, const char *key, int64_t text, int64_t number)
{
    Pprof__Label label = PPROF__LABEL__INIT;

    if (!text && !number)
        return;
    label.key = pprof_string(writer->tables, key);
    label.str = text;
    label.num = number;
    vector_push(&writer->labels, label);
}

static void add_text_label(struct writer *writer, const char *key, string_id value)
{
    add_label(writer, key, pprof_catalog_string(writer->tables, value), 0);
}

static bool needs_escape(const char *key)
{
    static const char *const taken[] = {
        PPROF_LABEL_PID,    PPROF_LABEL_TID,  PPROF_LABEL_THREAD, PPROF_LABEL_PROCESS,
        PPROF_LABEL_CGROUP, PPROF_LABEL_HOST, PPROF_LABEL_STATE,
    };

    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        if (strcmp(key, taken[i]) == 0)
            return true;
    return starts_with(key, PPROF_LABEL_ESCAPE);
}

static bool is_overridden(const struct catalog *catalog, label_id first, label_id id)
{
    while (catalog_label(catalog, first).key != catalog_label(catalog, id).key)
        first = catalog_label(catalog, first).next;
    return first != id;
}

static void list_labels(struct writer *writer, struct series series)
{
    const struct catalog *catalog = writer->catalog;
    struct task task = catalog_task(catalog, series.task);
    const char *state = thread_state_name(series.state);

    writer->labels.count = writer->label_list.count = 0;
    add_label(writer, PPROF_LABEL_PID, 0, task.pid);
    add_label(writer, PPROF_LABEL_TID, 0, task.tid);
    add_text_label(writer, PPROF_LABEL_THREAD, task.comm);
    add_text_label(writer, PPROF_LABEL_PROCESS, task.process);
    add_text_label(writer, PPROF_LABEL_CGROUP, task.cgroup);
    add_text_label(writer, PPROF_LABEL_HOST, task.host);
    add_label(writer, PPROF_LABEL_STATE, pprof_string(writer->tables, state ?: ""), 0);
    for (label_id id = task.labels; id; id = catalog_label(catalog, id).next) {
        struct label label = catalog_label(catalog, id);
        const char *key = catalog_string(catalog, label.key);
        AUTO_FREE char *escaped =
            needs_escape(key) ? xasprintf(PPROF_LABEL_ESCAPE "%s", key) : NULL;

        if (!is_overridden(catalog, task.labels, id))
            add_text_label(writer, escaped ?: key, label.value);
    }
    vector_for_each (label, &writer->labels)
        vector_push(&writer->label_list, label);
}

static void put_row(struct writer *writer, struct series series, struct sum sum)
{
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[MAX_EVENTS + 1] = {0};

    values[series.event] = sum.weight;
    values[writer->info->event_count] = sum.samples;
    sample.n_value = writer->info->event_count + writer->counts_samples;
    sample.value = values;
    pprof_locate(writer->tables, series.stack, sum.weight, &sample);
    list_labels(writer, series);
    sample.n_label = writer->label_list.count;
    sample.label = writer->label_list.items;
    piece.n_sample = 1;
    piece.sample = &(Pprof__Sample *){&sample};
    pprof_put(writer->tables, &piece);
}

struct error *export_pprof(struct query *query, FILE *out)
{
    SCOPED(adder_free) struct adder adder = {{add_samples}};

    TRY(query_scan(query, NEED_NAMES, &adder.sink));
    TRY(query_tick(query, ACTIVITY_WRITING, 0, adder.sums.count));

    SCOPED(writer_free)
    struct writer writer = {query_catalog(query), query_info(query), pprof_tables_new(query, out)};
    const struct series *series = adder.series.records;
    put_heading(&writer);
    for (size_t i = 0; i < adder.sums.count && !ferror(out); i++) {
        if (i % ROWS_PER_TICK == 0)
            TRY(query_tick(query, ACTIVITY_WRITING, i, adder.sums.count));
        put_row(&writer, series[i], adder.sums.items[i]);
    }
    pprof_finish(writer.tables);
    return NULL;
}
