/* The writer's account of a store's files: their sizes, and which to remove for room. */
#pragma once

#include "store/folder.h"
#include "store/history.h"

/* The two files that can be growing. */
enum growing {
    GROWING_SAMPLES,
    GROWING_TOTALS,
    GROWING_COUNT,
};

struct shelf {
    struct folder folder;
    int64_t keep_ns;
    uint64_t max_bytes;
    struct periods periods; /* sorted; the growing files are not among them */
    uint64_t next_number;   /* of the growing file of samples, or else of the next */
    uint64_t claimed[GROWING_COUNT];

    /* The range and tier of the files that totals are being made of, or zeroed. Before one of them
     * is removed, `abandon` is called, which must drop the totals' claim and zero this. */
    struct period being_aged;
    void (*abandon)(struct shelf *shelf);
};

/* Takes the folder, and clears up after a writer that was killed. Close it after a failure too. */
MUST_CHECK struct error *shelf_open(struct shelf *shelf, const struct history_options *options);
void shelf_close(struct shelf *shelf);

/* Lets a growing file take `bytes` in all, removing others as needed, or fails with EFBIG. Room for
 * samples may be made by abandoning the totals. */
MUST_CHECK struct error *shelf_claim(struct shelf *shelf, enum growing file, uint64_t bytes);

/* Takes in a file that has stopped growing, and drops its claim. */
void shelf_add(struct shelf *shelf, enum growing file, struct period period);

/* Gives the newest open file that can have it its final name. Returns false if there is none. */
bool shelf_seal(struct shelf *shelf);

/* Removes one file that is not wanted: one that ended before `expiry_ns`, has been replaced, or is
 * one too many. Returns false if there is none. */
bool shelf_prune(struct shelf *shelf, int64_t expiry_ns);
