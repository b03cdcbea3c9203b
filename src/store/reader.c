/* The source that reads a recording. */
#include "store/recording.h"
#include "store/scan.h"

/* Of anchors and late names together. Anchors alone would last for over a year. */
#define MAX_MARK_BYTES (128 * MIB)

struct opening {
    const char *path;
    struct recording *recording;
};

static struct error *keep_mark(void *context, const struct mark *mark)
{
    const struct opening *opening = context;
    struct recording *recording = opening->recording;

    if (mark->kind == MARK_ANCHOR)
        vector_push(&recording->anchors, mark->anchor);
    else if (mark->kind == MARK_LATE_NAME)
        late_names_add(&recording->late_names, mark);

    size_t anchor_bytes = recording->anchors.count * sizeof(struct clock_anchor);
    if (anchor_bytes + late_names_bytes(&recording->late_names) > MAX_MARK_BYTES)
        return error_with_hint(error_new("%s has more than %d MiB of clock anchors and JIT names",
                                         opening->path, (int)(MAX_MARK_BYTES / MIB)),
                               "record for a shorter time");
    return NULL;
}

static int compare_anchors(const void *a, const void *b)
{
    const struct clock_anchor *left = a, *right = b;

    return COMPARE(left->monotonic_ns, right->monotonic_ns);
}

static struct error *on_scan(struct source *source, const struct selection *selection,
                             struct catalog *catalog, struct sink *sink)
{
    return scan_recording(container_of(source, struct recording, source), selection, catalog, sink);
}

static void on_close(struct source *source)
{
    struct recording *recording = container_of(source, struct recording, source);

    chunk_input_close(recording->input);
    vector_free(&recording->anchors);
    late_names_free(&recording->late_names);
    profile_info_free(&source->info);
    free(recording);
}

struct error *recording_open(const char *path, struct source **out)
{
    struct recording *recording = NEW(struct recording);
    AUTO(source) struct source *source = &recording->source;
    struct summary summary = {0};
    struct error *error = chunk_input_open(path, &summary, &recording->input);

    *source = (struct source){.info = summary.info, .scan = on_scan, .close = on_close};
    TRY(error);
    TRY(scan_marks(recording, keep_mark, &(struct opening){path, recording}));
    vector_sort(&recording->anchors, compare_anchors);
    *out = TAKE(source);
    return NULL;
}
