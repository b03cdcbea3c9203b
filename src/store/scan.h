/* One pass over the chunks of an open recording. */
#pragma once

#include "profile/source.h"
#include "store/chunk_input.h"
#include "store/late_names.h"

/* What is read when a recording is opened, because any sample may need it. */
struct recording {
    struct source source;
    struct chunk_input *input;
    VECTOR(struct clock_anchor) anchors; /* in monotonic order */
    struct late_names late_names;
};

/* Calls `visit` for every mark, in the order written. Its error is returned unchanged. */
MUST_CHECK struct error *scan_marks(struct recording *recording,
                                    struct error *(*visit)(void *context, const struct mark *mark),
                                    void *context);

/* Does what source_scan() promises. */
MUST_CHECK struct error *scan_recording(struct recording *recording,
                                        const struct selection *selection, struct catalog *catalog,
                                        struct sink *sink);
