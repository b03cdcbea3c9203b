/* pprof profiles. Each column of values is an event. */
#include <inttypes.h>
#include <stdio.h>

#include "base/affix.h"
#include "import/decimal.h"
#include "import/format.h"
#include "import/pprof_frames.h"
#include "import/time_unit.h"

#define MAX_LABELS 256
#define MAX_COMMENTS 16

struct column {
    uint64_t scale;  /* from its unit to the event's */
    uint64_t period; /* what one sample is worth in it, or 0 */
};

struct reader {
    struct builder *builder;
    struct pprof_frames *frames;
    size_t column_count;
    struct column columns[MAX_EVENTS]; /* by event */
    int samples_column;                /* or -1 */
    uint64_t row;                      /* from 1 */
};

/* What a sample's labels say. */
struct origin {
    struct task task;
    enum thread_state state;
};

static struct error *read_text(struct reader *reader, int64_t index, const char **out)
{
    string_id id;
    struct error *error = pprof_frames_string(reader->frames, index, &id);

    *out = catalog_string(reader->builder->catalog, id);
    return error;
}

static struct error *add_column(struct reader *reader, const Pprof__Profile *heading,
                                const Pprof__ValueType *type)
{
    const Pprof__ValueType *sampled = heading->period_type;
    const char *name, *unit;
    int event;

    TRY(read_text(reader, type->type, &name));
    TRY(read_text(reader, type->unit, &unit));

    SCOPED(buffer_free) struct buffer distinct = {0};
    buffer_append_text(&distinct, *name ? name : "value");
    while (profile_has_event(&reader->builder->info, buffer_text(&distinct)))
        buffer_printf(&distinct, "-%zu", reader->column_count + 1);

    int64_t unit_ns = time_unit_ns(unit);
    unit = *unit ? unit : UNIT_COUNT;
    TRY(builder_event(reader->builder, buffer_text(&distinct), unit_ns ? UNIT_NANOSECONDS : unit,
                      &event));
    reader->column_count++;
    reader->columns[event].scale = unit_ns ?: 1;
    if (sampled && sampled->type == type->type && sampled->unit == type->unit)
        reader->columns[event].period = MAX(heading->period, 0);
    if (strcmp(unit, UNIT_COUNT) == 0 &&
        (strcmp(name, PPROF_SAMPLES_COLUMN) == 0 || strcmp(name, "sample") == 0))
        reader->samples_column = event;
    return NULL;
}

static struct error *read_heading(struct reader *reader, const Pprof__Profile *heading)
{
    struct profile_info *info = &reader->builder->info;

    if (!heading->n_sample_type)
        return pprof_damaged("it does not say what its values are");
    for (size_t i = 0; i < heading->n_sample_type; i++)
        TRY(add_column(reader, heading, heading->sample_type[i]));
    for (size_t i = 0; i < MIN(heading->n_comment, MAX_COMMENTS); i++) {
        const char *comment;

        TRY(read_text(reader, heading->comment[i], &comment));
        if (*comment)
            profile_info_add_note(info, comment);
    }
    info->start_ns = heading->time_nanos;
    info->duration_ns = heading->duration_nanos;
    return NULL;
}

static bool set_id(uint32_t *field, const char *text)
{
    struct decimal number;

    if (!decimal_parse(text, strlen(text), &number) || number.billionths ||
        number.whole > UINT32_MAX)
        return false;
    *field = number.whole;
    return true;
}

static string_id *text_field(struct task *task, const char *key)
{
    if (strcmp(key, PPROF_LABEL_THREAD) == 0)
        return &task->comm;
    if (strcmp(key, PPROF_LABEL_PROCESS) == 0)
        return &task->process;
    if (strcmp(key, PPROF_LABEL_CGROUP) == 0)
        return &task->cgroup;
    return strcmp(key, PPROF_LABEL_HOST) == 0 ? &task->host : NULL;
}

/* Returns whether the label is used up. Other profilers' labels for a thread also stay labels. */
static bool describe(struct origin *origin, const char *key, const char *text, string_id value)
{
    string_id *field = text_field(&origin->task, key);

    if (field) {
        *field = value;
        return true;
    }
    if (strcmp(key, PPROF_LABEL_PID) == 0)
        return set_id(&origin->task.pid, text);
    if (strcmp(key, PPROF_LABEL_TID) == 0)
        return set_id(&origin->task.tid, text);
    if (strcmp(key, PPROF_LABEL_STATE) == 0 && thread_state_named(text)) {
        origin->state = thread_state_named(text);
        return true;
    }
    if (strcmp(key, "thread_id") == 0 && !origin->task.tid)
        set_id(&origin->task.tid, text);
    if (strcmp(key, "thread_name") == 0 || strcmp(key, "thread_comm") == 0 ||
        (strcmp(key, "comm") == 0 && !origin->task.comm))
        origin->task.comm = value;
    return false;
}

static struct error *read_label(struct reader *reader, const Pprof__Label *given,
                                struct origin *origin)
{
    struct catalog *catalog = reader->builder->catalog;
    struct label label = {.next = origin->task.labels};

    TRY(pprof_frames_string(reader->frames, given->key, &label.key));
    TRY(pprof_frames_string(reader->frames, given->str, &label.value));
    if (!given->str) {
        char digits[24];

        snprintf(digits, sizeof(digits), "%" PRId64, given->num);
        label.value = catalog_add_string(catalog, digits);
    }

    const char *key = catalog_string(catalog, label.key);
    if (describe(origin, key, catalog_string(catalog, label.value), label.value))
        return NULL;
    if (starts_with(key, PPROF_LABEL_ESCAPE))
        label.key = catalog_add_string(catalog, key + strlen(PPROF_LABEL_ESCAPE));
    if (label.key && label.value)
        origin->task.labels = catalog_add_label(catalog, label);
    return NULL;
}

static uint64_t count_of(const struct reader *reader, const Pprof__Sample *row, int column)
{
    uint64_t period = reader->columns[column].period;

    if (reader->samples_column >= 0)
        return MAX(row->value[reader->samples_column], 0);
    return period ? row->value[column] / period : 1;
}

static struct error *read_row(struct reader *reader, const Pprof__Sample *row)
{
    struct imported_sample sample = {0};
    struct origin origin = {0};

    reader->row++;
    if (row->n_value != reader->column_count)
        return pprof_damaged("sample %" PRIu64 " has %zu values for %zu columns", reader->row,
                             row->n_value, reader->column_count);
    if (row->n_label > MAX_LABELS)
        builder_warn(reader->builder, "kept only the first %d labels of a sample", MAX_LABELS);
    for (size_t i = MIN(row->n_label, MAX_LABELS); i-- > 0;)
        TRY(read_label(reader, row->label[i], &origin));
    TRY(pprof_frames_stack(reader->frames, row, &sample.stack));
    sample.task = catalog_add_task(reader->builder->catalog, origin.task);
    sample.state = origin.state;

    for (sample.event = 0; sample.event < (int)reader->column_count; sample.event++) {
        int64_t value = row->value[sample.event];

        if (value < 0)
            builder_skip(reader->builder, "value", "below zero",
                         (reader->row - 1) * reader->column_count + sample.event + 1);
        if (value <= 0)
            continue;
        /* builder_add() refuses the largest weight. */
        if (__builtin_mul_overflow(value, reader->columns[sample.event].scale, &sample.weight))
            sample.weight = UINT64_MAX;
        sample.count = count_of(reader, row, sample.event);
        TRY(builder_add(reader->builder, &sample));
        sample.repeats = true;
    }
    return NULL;
}

static struct error *read_pprof(struct input *input, const struct import_options *options,
                                struct builder *builder)
{
    SCOPED(buffer_free) struct buffer content = {0};
    SCOPED(pprof_file_free) struct pprof_file file = {0};

    TRY(input_read_all(input, MAX_HELD_BYTES, &content));
    TRY(pprof_file_open(buffer_bytes(&content), &file));

    AUTO(pprof_frames)
    struct pprof_frames *frames = pprof_frames_new(&file, &options->search, builder);
    struct reader reader = {builder, frames, .samples_column = -1};
    TRY(read_heading(&reader, file.heading));
    for (struct cursor in = cursor_over(file.bytes);;) {
        AUTO_MESSAGE Pprof__Sample *row = NULL;

        TRY(pprof_file_next_sample(&in, &row));
        if (!row)
            return NULL;
        TRY(read_row(&reader, row));
        TRY(input_report(input, file.bytes.size - in.left));
    }
}

const struct import_format pprof_format = {"pprof", pprof_file_recognise, read_pprof};
