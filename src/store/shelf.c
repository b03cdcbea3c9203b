#include "store/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/affix.h"
#include "store/chunk_output.h"
#include "store/reader.h"

#define BLOCK_BYTES (4 * KIB)
/* For the lock, and for the folder's own next blocks. */
#define RESERVED_BYTES (4 * BLOCK_BYTES)
/* Beyond this, detail is dropped: a reader holds all the files that it needs open at once. */
#define MAX_FILES 800

/* When room is short, a tier keeps no more than one part in this many, if it has been summed up. */
static const unsigned tier_shares[] = {[TIER_SAMPLES] = 8, [TIER_MINUTES] = 4};
static const char *const side_suffixes[] = {"-wal", "-shm"};

/* The room that a file takes, or 0 if there is none. */
static uint64_t room_of(const struct shelf *shelf, const struct period *period, const char *suffix)
{
    AUTO_FREE char *name = xasprintf("%s%s", period_name(period).text, suffix);
    struct stat status;

    if (fstatat(shelf->folder.fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    return (status.st_size / BLOCK_BYTES + (status.st_size % BLOCK_BYTES || !status.st_size)) *
           BLOCK_BYTES;
}

static void measure(const struct shelf *shelf, struct period *period)
{
    period->bytes = room_of(shelf, period, "");
    /* The log counts twice, since the file may grow by that much when it is folded in. */
    if (period->open)
        period->bytes += 2 * room_of(shelf, period, "-wal") + room_of(shelf, period, "-shm");
}

/* Of one tier or, for TIER_COUNT, of all. */
static uint64_t bytes_of(const struct shelf *shelf, enum tier tier)
{
    uint64_t bytes = 0;

    vector_for_each (period, &shelf->periods)
        if (tier == TIER_COUNT || period->tier == tier)
            bytes += period->bytes;
    return bytes;
}

static uint64_t bytes_in_all(const struct shelf *shelf)
{
    struct stat status = {0};

    fstat(shelf->folder.fd, &status);
    return bytes_of(shelf, TIER_COUNT) + shelf->claimed[GROWING_SAMPLES] +
           shelf->claimed[GROWING_TOTALS] + status.st_size + RESERVED_BYTES;
}

static void remove_period(struct shelf *shelf, struct period *period)
{
    struct period_name name = period_name(period);

    unlinkat(shelf->folder.fd, name.text, 0);
    for (size_t i = 0; period->open && i < ARRAY_SIZE(side_suffixes); i++) {
        AUTO_FREE char *side = xasprintf("%s%s", name.text, side_suffixes[i]);

        unlinkat(shelf->folder.fd, side, 0);
    }
    shelf->periods.count--;
    memmove(period, period + 1,
            (shelf->periods.items + shelf->periods.count - period) * sizeof(*period));
}

/* Age goes by number, not by the wall clock, and a file goes after those that it stands for. */
static struct period *older(struct period *a, struct period *b)
{
    return !a || b->last <= a->last ? b : a;
}

/* The oldest file up to `tier` whose weight a sound, coarser file also holds. */
static struct period *oldest_detail(const struct shelf *shelf, enum tier tier)
{
    struct period *oldest = NULL;
    uint64_t covered = 0;

    vector_for_each (period, &shelf->periods) {
        if (period->last <= covered && period->tier <= tier)
            oldest = older(oldest, period);
        if (!period->damaged)
            covered = MAX(covered, period->last);
    }
    return oldest;
}

/* A file of hours that has since been joined with another. */
static struct period *replaced_file(const struct shelf *shelf)
{
    for (size_t i = 1; i < shelf->periods.count; i++) {
        struct period *period = &shelf->periods.items[i];

        if (period->tier == TIER_HOURS && period->last <= period[-1].last && !period[-1].damaged)
            return period;
    }
    return NULL;
}

static struct period *choose_victim(const struct shelf *shelf)
{
    struct period *victim = replaced_file(shelf);

    for (enum tier tier = TIER_SAMPLES; tier < TIER_HOURS && !victim; tier++)
        if (bytes_of(shelf, tier) > shelf->max_bytes / tier_shares[tier])
            victim = oldest_detail(shelf, tier);
    if (victim)
        return victim;
    vector_for_each (period, &shelf->periods)
        victim = older(victim, period);
    return victim;
}

static bool is_being_aged(const struct shelf *shelf, const struct period *period)
{
    return shelf->being_aged.last && period->tier == shelf->being_aged.tier &&
           period->first >= shelf->being_aged.first && period->last <= shelf->being_aged.last;
}

struct error *shelf_claim(struct shelf *shelf, enum growing file, uint64_t bytes)
{
    uint64_t before = shelf->claimed[file];
    /* Nothing is removed for a claim that would leave no room for history. */
    bool possible = bytes <= shelf->max_bytes / 4 * 3;

    shelf->claimed[file] = bytes;
    while (possible && bytes_in_all(shelf) > shelf->max_bytes) {
        struct period *victim = choose_victim(shelf);

        if (victim && !is_being_aged(shelf, victim))
            remove_period(shelf, victim);
        else if (file == GROWING_SAMPLES && shelf->being_aged.last)
            shelf->abandon(shelf);
        else
            possible = false;
    }
    if (possible)
        return NULL;
    shelf->claimed[file] = before;
    return error_with_code(error_new("cannot write to %s: it is too small", shelf->folder.path),
                           EFBIG);
}

void shelf_add(struct shelf *shelf, enum growing file, struct period period)
{
    measure(shelf, &period);
    vector_push(&shelf->periods, period);
    periods_sort(&shelf->periods);
    shelf->claimed[file] = 0;
    shelf->next_number = MAX(shelf->next_number, period.last + 1);
}

/* Anchors differ a little, and any of them may be the one that converts a sample. */
static void find_span(const struct recording *recording, struct period *period)
{
    const struct profile_info *info = &recording->source.info;
    __int128 first_ns = info->start_ns, last_ns = first_ns + info->duration_ns;
    __int128 least_ns = 0, greatest_ns = 0;
    size_t count;
    const struct chunk_header *headers = chunk_input_headers(recording->input, &count);

    vector_for_each (anchor, &recording->clocks.anchors) {
        __int128 offset_ns = (__int128)anchor->realtime_ns - anchor->monotonic_ns;
        bool is_first = anchor == recording->clocks.anchors.items;

        least_ns = is_first ? offset_ns : MIN(least_ns, offset_ns);
        greatest_ns = is_first ? offset_ns : MAX(greatest_ns, offset_ns);
    }
    for (size_t i = 0; i < count; i++) {
        if (headers[i].kind != CHUNK_SAMPLES)
            continue;
        first_ns = MIN(first_ns, headers[i].first_ns + least_ns);
        last_ns = MAX(last_ns, headers[i].last_ns + greatest_ns);
    }
    period_set_span(period, (int64_t)MAX(first_ns, 0), (int64_t)MIN(last_ns, INT64_MAX));
}

static struct error *seal(struct shelf *shelf, struct period *period)
{
    AUTO_FREE char *path = period_path(shelf->folder.path, period);
    AUTO(recording) struct recording *recording = NULL;
    struct period sealed = {.first = period->first, .last = period->last};

    if (room_of(shelf, period, "-wal") || room_of(shelf, period, "-shm"))
        TRY(chunk_output_recover(path));
    TRY(recording_load(path, false, &recording));
    find_span(recording, &sealed);
    sealed.late_names = recording->has_late_names;
    if (room_of(shelf, &sealed, ""))
        return error_new("the name is taken");
    if (renameat(shelf->folder.fd, period_name(period).text, shelf->folder.fd,
                 period_name(&sealed).text) < 0)
        return error_from_errno("cannot rename %s", path);
    *period = sealed;
    return NULL;
}

bool shelf_seal(struct shelf *shelf)
{
    for (size_t i = shelf->periods.count; i-- > 0;) {
        struct period *period = &shelf->periods.items[i];

        if (!period->open || period->damaged)
            continue;

        /* An error that the system did not cause will not go away. */
        AUTO(error) struct error *error = seal(shelf, period);
        period->damaged = error && !error->code;
        measure(shelf, period);
        if (!error)
            return true;
    }
    return false;
}

/* A file that has no span of its own expires with the next one. */
static bool has_expired(const struct shelf *shelf, const struct period *period, int64_t expiry_ns)
{
    const struct period *end = shelf->periods.items + shelf->periods.count;

    while (period < end && period->open)
        period++;
    return period < end && period->end_ns <= expiry_ns;
}

bool shelf_prune(struct shelf *shelf, int64_t expiry_ns)
{
    struct period *victim = NULL;
    const struct period *root = NULL;

    /* Detail expires with its totals, since it is of use only while all of it is there. */
    vector_for_each (period, &shelf->periods) {
        if (!root || period->last > root->last)
            root = period;
        if (has_expired(shelf, root, expiry_ns))
            victim = older(victim, period);
    }
    victim = victim ?: replaced_file(shelf);
    if (!victim && shelf->periods.count > MAX_FILES)
        victim = oldest_detail(shelf, TIER_MINUTES);
    if (!victim)
        return false;
    if (is_being_aged(shelf, victim))
        shelf->abandon(shelf);
    remove_period(shelf, victim);
    return true;
}

static bool is_side_file_in_use(const struct shelf *shelf, const char *name)
{
    vector_for_each (period, &shelf->periods) {
        struct period_name owner = period_name(period);

        if (period->open && starts_with(name, owner.text))
            return true;
    }
    return false;
}

struct error *shelf_open(struct shelf *shelf, const struct history_options *options)
{
    SCOPED(contents_free) struct contents contents = {0};

    *shelf = (struct shelf){
        .folder = FOLDER_CLOSED,
        .keep_ns = options->keep_ns,
        .max_bytes = options->max_bytes,
        .next_number = 1,
    };
    if (options->max_bytes < MIN_STORE_BYTES)
        return error_with_hint(error_new("a store needs at least 1M"), "raise --max-size");
    TRY(folder_take(&shelf->folder, options->folder, options->group ?: STORE_GROUP, &contents));

    vector_for_each (period, &contents.periods) {
        measure(shelf, period);
        vector_push(&shelf->periods, *period);
        shelf->next_number = MAX(shelf->next_number, period->last + 1);
    }
    vector_for_each (name, &contents.transients)
        if (!is_side_file_in_use(shelf, *name))
            unlinkat(shelf->folder.fd, *name, 0);
    while (shelf_seal(shelf))
        continue;
    return shelf_claim(shelf, GROWING_SAMPLES, 0);
}

void shelf_close(struct shelf *shelf)
{
    periods_free(&shelf->periods);
    folder_close(&shelf->folder);
}
