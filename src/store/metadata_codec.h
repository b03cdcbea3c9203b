/* The contents of the CHUNK_SUMMARY and of a CHUNK_MARKS. Both are lists of tagged records, in
 * which readers pass over the tags and trailing fields that they do not know. */
#pragma once

#include "profile/info.h"
#include "profile/sink.h"
#include "store/chunk.h"

/* Longer text is cut, and further notes are dropped. */
#define MAX_METADATA_TEXT_BYTES (16 * KIB)
#define MAX_STORED_NOTES 256
#define MAX_AGED_INTERVAL_NS (NS_PER_SECOND * 24 * 3600)

/* What a recording holds, as of its latest commit. */
struct summary {
    struct profile_info info;
    uint64_t chunk_count; /* beside the summary itself */
    uint64_t index_hash;  /* chunk_header_hash() over those, in order */
};

void summary_encode(const struct summary *summary, struct chunk_body *out);

/* Fills a zeroed `out`. Its info is the caller's to free, also after a failure. */
MUST_CHECK struct error *summary_decode(struct bytes body, struct summary *out);

/* Appends one mark. Notes belong to the summary, and are ignored here. */
void mark_encode(const struct mark *mark, struct chunk_body *out);

/* Reads the next mark, whose strings stay in the cursor's bytes. Returns false at the end, or with
 * the cursor failed if a record is malformed. */
bool mark_decode(struct cursor *in, struct mark *out);
