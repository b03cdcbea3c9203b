/* A recording: one SQLite file, laid out as docs/format.md describes. */
#pragma once

#include "profile/source.h"

struct recording_writer;

/* Creates `path`, readable by its owner alone, and commits an empty recording to it. A file that
 * is there already is renamed to the first free one of `path`.1, `path`.2..., which `notifier` is
 * told. Of `info`, the descriptions, events and notes are taken; the writer counts the totals
 * itself, and the recording runs from its first anchor (or `info->start_ns`, if that is not 0) to
 * its last flush. `catalog` must outlive the writer. */
MUST_CHECK struct error *recording_create(const char *path, const struct profile_info *info,
                                          const struct catalog *catalog,
                                          const struct notifier *notifier,
                                          struct recording_writer **out);

/* Each flush is one commit, which survives the writer's death. Memory does not grow between
 * flushes beyond one chunk of samples. A sample's count is at least 1. After a failure nothing more
 * is written, and every call, recording_finish() too, fails the same way. Ignore SIGXFSZ to have a
 * limit on file size be such a failure. */
struct sink *recording_sink(struct recording_writer *writer);

/* The totals so far. */
const struct profile_info *recording_totals(const struct recording_writer *writer);

/* Commits the rest, marks the recording finished, and leaves one self-contained file. */
MUST_CHECK struct error *recording_finish(struct recording_writer *writer);

/* Without recording_finish(), what was committed stays, as an unfinished recording. */
void recording_writer_free(struct recording_writer *writer);
DEFINE_AUTO(recording_writer, recording_writer_free);

/* Undoes recording_create(), for when nothing came to be recorded: removes the new file, gives an
 * earlier one its name back, and frees the writer. */
void recording_discard(struct recording_writer *writer);

/* Opens a recording, finished or not, without changing it. */
MUST_CHECK struct error *recording_open(const char *path, struct source **out);
