#include "export/jsonl.h"

#include "base/buffer.h"
#include "export/json.h"

#define LINES_PER_TICK 256

struct entry {
    int64_t order_ns; /* its time, had the clock never been set back */
    struct sample sample;
};

/* The earliest samples of a scan. */
struct window {
    struct sink sink;
    VECTOR(struct entry) entries;
    size_t limit;
    bool cut;                   /* the samples from `until_ns` on are left for another pass */
    int64_t since_ns, until_ns; /* as `order_ns` */
    int64_t setback_ns;
    bool was_set_back;
};

/* A piece of JSON that was encoded earlier, in the encoder's `pieces`. */
struct piece {
    size_t offset, size;
};

/* Jansson encodes each string and frame once, and lines are put together from those pieces. */
struct encoder {
    const struct query *query;
    struct catalog *catalog;
    bool addresses;
    string_id events[MAX_EVENTS];
    struct buffer pieces;
    VECTOR(struct piece) strings, frames; /* by id; empty until encoded */
    VECTOR(frame_id) path;
    struct buffer line;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return COMPARE(a->order_ns, b->order_ns) ?: COMPARE(a->sample.task, b->sample.task);
}

/* Drops the later half, but never some of the samples of one instant. */
static void halve(struct window *window)
{
    vector_sort(&window->entries, compare_entries);

    const struct entry *entries = window->entries.items;
    size_t keep = window->entries.count / 2;
    while (keep < window->entries.count && entries[keep].order_ns == entries[keep - 1].order_ns)
        keep++;
    if (keep == window->entries.count) {
        window->limit *= 2;
        return;
    }
    window->cut = true;
    window->until_ns = entries[keep].order_ns;
    window->entries.count = keep;
}

static struct error *add_samples(struct sink *sink, const struct sample *samples, size_t count)
{
    struct window *window = container_of(sink, struct window, sink);

    for (size_t i = 0; i < count; i++) {
        int64_t order_ns = saturate((__int128)samples[i].time_ns + window->setback_ns);

        if (window->entries.count == window->limit)
            halve(window);
        if (order_ns >= window->since_ns && (!window->cut || order_ns < window->until_ns))
            vector_push(&window->entries, (struct entry){order_ns, samples[i]});
    }
    return NULL;
}

static struct error *add_mark(struct sink *sink, const struct mark *mark)
{
    struct window *window = container_of(sink, struct window, sink);

    if (mark->kind == MARK_SETBACK) {
        window->setback_ns = mark->setback_ns;
        window->was_set_back = true;
    }
    return NULL;
}

static void window_free(struct window *window)
{
    vector_free(&window->entries);
}

static void encoder_free(struct encoder *encoder)
{
    buffer_free(&encoder->pieces);
    vector_free(&encoder->strings);
    vector_free(&encoder->frames);
    vector_free(&encoder->path);
    buffer_free(&encoder->line);
}

static int append_dumped(const char *text, size_t size, void *buffer)
{
    buffer_append(buffer, text, size);
    return 0;
}

/* Releases `value`. */
static struct piece encode(struct encoder *encoder, json_t *value)
{
    size_t offset = encoder->pieces.size;

    json_dump_callback(value, append_dumped, &encoder->pieces, JSON_OUTPUT_FLAGS);
    json_decref(value);
    return (struct piece){offset, encoder->pieces.size - offset};
}

static void put_piece(struct encoder *encoder, struct piece piece)
{
    buffer_append(&encoder->line, encoder->pieces.data + piece.offset, piece.size);
}

static void put_string(struct encoder *encoder, string_id id)
{
    vector_extend_to(&encoder->strings, id + 1);
    if (!encoder->strings.items[id].size)
        encoder->strings.items[id] =
            encode(encoder, json_text(catalog_string(encoder->catalog, id)));
    put_piece(encoder, encoder->strings.items[id]);
}

static void put_name(struct encoder *encoder, frame_id id)
{
    put_string(encoder, catalog_frame(encoder->catalog, id).function);
}

static json_t *text_or_null(const struct catalog *catalog, string_id id)
{
    return json_text(id ? catalog_string(catalog, id) : NULL);
}

static json_t *frame_document(const struct catalog *catalog, struct frame frame)
{
    json_t *object = json_object();

    json_set(object, "name", json_text(catalog_string(catalog, frame.function)));
    json_set(object, "object", text_or_null(catalog, catalog_object(catalog, frame.object).path));
    json_set(object, "address", json_address(frame.address));
    json_set(object, "file", text_or_null(catalog, frame.file));
    json_set(object, "line", frame.line ? json_integer(frame.line) : json_null());
    json_set(object, "inlined", json_boolean(frame.flags & FRAME_INLINED));
    return object;
}

static void put_frame(struct encoder *encoder, frame_id id)
{
    vector_extend_to(&encoder->frames, id + 1);
    if (!encoder->frames.items[id].size)
        encoder->frames.items[id] =
            encode(encoder, frame_document(encoder->catalog, catalog_frame(encoder->catalog, id)));
    put_piece(encoder, encoder->frames.items[id]);
}

/* The path as an array, root first. */
static void put_path(struct encoder *encoder, void (*put)(struct encoder *, frame_id))
{
    buffer_append(&encoder->line, "[", 1);
    for (size_t i = encoder->path.count; i-- > 0;) {
        put(encoder, encoder->path.items[i]);
        buffer_append(&encoder->line, ", ", i ? 2 : 0);
    }
    buffer_append(&encoder->line, "]", 1);
}

static void encode_sample(struct encoder *encoder, const struct sample *sample)
{
    const struct catalog *catalog = encoder->catalog;
    struct task task = catalog_task(catalog, sample->task);
    struct buffer *line = &encoder->line;

    encoder->path.count = line->size = 0;
    for (stack_id stack = sample->stack; stack; stack = catalog_stack(catalog, stack).parent)
        vector_push(&encoder->path, catalog_stack(catalog, stack).frame);

    buffer_printf(line, "{\"time\": \"%s\", \"pid\": %u, \"tid\": %u, \"comm\": ",
                  clock_face_text(query_info(encoder->query)->clock, sample->time_ns).text,
                  task.pid, task.tid);
    put_string(encoder, task.comm);
    buffer_append_text(line, ", \"event\": ");
    put_string(encoder, encoder->events[sample->event]);
    buffer_printf(
        line, ", \"weight\": %s, \"stack\": ",
        exact_weight(&query_info(encoder->query)->events[sample->event], sample->weight).text);
    put_path(encoder, put_name);
    if (thread_state_name(sample->state))
        buffer_printf(line, ", \"state\": \"%s\"", thread_state_name(sample->state));
    if (sample->count != 1 || sample->aged)
        buffer_printf(line, ", \"samples\": %u", sample->count);
    if (encoder->addresses) {
        buffer_append_text(line, ", \"frames\": ");
        put_path(encoder, put_frame);
    }
    buffer_append_text(line, "}\n");
}

static struct error *write_window(struct encoder *encoder, struct window *window, FILE *out)
{
    vector_sort(&window->entries, compare_entries);
    for (size_t i = 0; i < window->entries.count && !ferror(out); i++) {
        if (i % LINES_PER_TICK == 0)
            TRY(query_tick(encoder->query, ACTIVITY_WRITING, i, window->entries.count));
        encode_sample(encoder, &window->entries.items[i].sample);
        fwrite(encoder->line.data, 1, encoder->line.size, out);
    }
    return NULL;
}

struct error *export_jsonl(struct query *query, struct jsonl_options options, FILE *out)
{
    const struct profile_info *info = query_info(query);
    SCOPED(encoder_free)
    struct encoder encoder = {
        .query = query,
        .catalog = query_catalog(query),
        .addresses = options.addresses,
    };
    SCOPED(window_free)
    struct window window = {
        .sink = {add_samples, add_mark},
        .limit = options.window_samples ?: JSONL_WINDOW_SAMPLES,
        .until_ns = INT64_MIN,
    };

    for (size_t i = 0; i < info->event_count; i++)
        encoder.events[i] = catalog_add_string(encoder.catalog, info->events[i].name);
    do {
        window.entries.count = 0;
        window.since_ns = window.until_ns;
        window.cut = false;
        TRY(query_scan_since(query, NEED_TIMES | NEED_NAMES,
                             window.was_set_back ? INT64_MIN : window.since_ns, &window.sink));
        TRY(write_window(&encoder, &window, out));
    } while (window.cut && !ferror(out));
    return NULL;
}
