/* A recording under test, beside a plain list of what it should hold. */
#pragma once

#include "store/recording.h"
#include "support/profiles.h"
#include "support/scratch.h"

#define MODEL_EVENTS 3

/* A sample, in terms that do not depend on a catalog. */
struct row {
    int64_t time_ns;
    uint64_t weight, count;
    uint64_t event;
    uint64_t identity; /* of its stack, task, event and state */
};

struct rows {
    VECTOR(struct row) list;
    uint64_t lost;
};

struct model {
    struct random random;
    struct catalog *catalog;
    struct recording_writer *writer;
    struct sink *sink;
    int64_t now_ns;    /* in the samples' clock */
    int64_t offset_ns; /* from that to the wall clock */
    uint64_t truncated;
    struct rows rows; /* with wall-clock times */
};

/* With a NULL `path`, samples are only listed. The same seed and calls give the same samples. */
struct model model_start(const char *path, uint64_t seed);
MUST_CHECK struct error *model_add(struct model *model, size_t count);
MUST_CHECK struct error *model_flush(struct model *model);
/* Moves the wall clock, and tells the writer with an anchor. */
void model_step_clock(struct model *model, int64_t step_ns);
void model_free(struct model *model);

/* A finished recording of `count` samples. */
struct model model_record(const char *path, uint64_t seed, size_t count);

MUST_CHECK struct error *rows_scan(struct source *source, struct selection selection,
                                   struct rows *out);
MUST_CHECK struct error *rows_read(const char *path, struct rows *out);
void rows_free(struct rows *rows);

/* The first `count` of `expected` must be all that `actual` has. */
void assert_rows_equal(const struct rows *actual, const struct rows *expected, size_t count);
void assert_recording_holds(const char *path, const struct rows *expected, size_t count);
