/* What the store needs of a recording's writer, beyond recording.h. */
#pragma once

#include "store/chunk_output.h"
#include "store/recording.h"

/* recording_create(), within `quota`, which must outlive the writer. */
MUST_CHECK struct error *recording_create_within(const char *path, const struct profile_info *info,
                                                 const struct catalog *catalog, struct quota *quota,
                                                 struct recording_writer **out);

/* The size of the chunks so far. */
uint64_t recording_bytes(const struct recording_writer *writer);

/* Writes one chunk of the catalog's new entries, and sets `more` unless there were none. Calling
 * this until then spreads the work that the next totals would do at once. */
MUST_CHECK struct error *recording_put_dictionary(struct recording_writer *writer, bool *more);

/* Commits from 1 to MAX_CHUNK_SAMPLES valid totals of one time, and overwrites them. `kind` is
 * CHUNK_TOTALS, which also gives a CHUNK_TASK_TOTALS, or CHUNK_OVERALL. After a failure of this or
 * of the call above, discard the recording. */
MUST_CHECK struct error *recording_put_totals(struct recording_writer *writer, enum chunk_kind kind,
                                              struct sample *totals, size_t count);
