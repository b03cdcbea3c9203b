/* Adds samples up for each interval and writes the totals to a recording, in bounded memory and in
 * steps of a millisecond or two. */
#pragma once

#include "store/writer.h"

/* Past this, the totals so far are written, and the catalog is cleared. */
#define MAX_TOTALS_CATALOG_BYTES (4 * MIB)

struct totals_writer;

/* The file appears when it is finished. `info` gives its events, notes and span. Every sample must
 * lie within `span`. `quota` must outlive the writer. */
MUST_CHECK struct error *totals_writer_create(const char *path, const struct profile_info *info,
                                              struct aged_span span, struct quota *quota,
                                              struct totals_writer **out);

/* What the samples' ids must point into. A step may clear it. */
struct catalog *totals_writer_catalog(struct totals_writer *writer);

/* The time that the totals of a sample's interval have: its start, or that of the span. */
int64_t totals_writer_interval(const struct totals_writer *writer, int64_t time_ns);

/* Says that the next samples are of this interval. Going back and forth makes the file larger. */
void totals_writer_aim(struct totals_writer *writer, int64_t interval_ns);

/* Takes samples of that interval. After either call, take steps for as long as the writer is busy.
 */
void totals_writer_add(struct totals_writer *writer, const struct sample *samples, size_t count);

/* Takes marks in order of time. Of the rates within an interval, it keeps the extremes and the
 * last.
 */
MUST_CHECK struct error *totals_writer_mark(struct totals_writer *writer, const struct mark *mark);

/* Says that the samples to come have other stacks, so that the catalog is best cleared. */
void totals_writer_break(struct totals_writer *writer);

/* Says that nothing more is coming. Once the writer is no longer busy, the file is in place. */
void totals_writer_end(struct totals_writer *writer);

bool totals_writer_is_busy(const struct totals_writer *writer);
MUST_CHECK struct error *totals_writer_step(struct totals_writer *writer);

/* Removes the file unless it is finished. Accepts NULL. */
void totals_writer_free(struct totals_writer *writer);
