#include "query/object_choice.h"

#include "base/file.h"
#include "base/map.h"

#define MAX_LISTED 4
#define SHORT_ID_LENGTH 12

enum fit {
    FITS_NOT,
    FITS_PART,
    FITS_BASE_NAME,
    FITS_WHOLE,
};

struct candidate {
    object_id id;
    const char *path, *build_id;
    uint64_t samples;
};

typedef VECTOR(struct candidate) candidate_list;

static enum fit fit_of(struct object_wish wish, const struct candidate *candidate)
{
    const char *path = candidate->path;

    if (wish.build_id &&
        strncasecmp(candidate->build_id, wish.build_id, strlen(wish.build_id)) != 0)
        return FITS_NOT;
    if (!wish.path || strcmp(path, wish.path) == 0)
        return FITS_WHOLE;
    if (strcmp(path_base_name(path), wish.path) == 0)
        return FITS_BASE_NAME;
    return strstr(path, wish.path) ? FITS_PART : FITS_NOT;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return COMPARE(b->samples, a->samples) ?: COMPARE(a->id, b->id);
}

/* Those that fit best, the busiest first. */
static candidate_list find_candidates(const struct catalog *catalog, struct object_wish wish,
                                      const struct counts *addresses)
{
    SCOPED(map_free) struct map samples = {0};
    candidate_list found = {0};
    enum fit best = FITS_PART;

    vector_for_each (row, &addresses->rows)
        map_insert(&samples, row->frame.object)->number += row->total;
    map_for_each (entry, &samples) {
        struct object object = catalog_object(catalog, entry->key);
        struct candidate candidate = {entry->key, catalog_string(catalog, object.path),
                                      catalog_string(catalog, object.build_id), entry->number};
        bool has_elf_addresses = object.kind != OBJECT_UNKNOWN && object.kind != OBJECT_JIT;
        enum fit fit = has_elf_addresses ? fit_of(wish, &candidate) : FITS_NOT;

        found.count = fit > best ? 0 : found.count;
        best = MAX(best, fit);
        if (fit == best)
            vector_push(&found, candidate);
    }
    vector_sort(&found, compare_candidates);
    return found;
}

static bool same_build(const struct candidate *a, const struct candidate *b)
{
    return *a->build_id ? strcmp(a->build_id, b->build_id) == 0 : a->id == b->id;
}

static char *list_candidates(const candidate_list *candidates, bool by_build)
{
    struct buffer list = {0};

    for (size_t i = 0; i < MIN(candidates->count, MAX_LISTED); i++) {
        const struct candidate *candidate = &candidates->items[i];

        buffer_printf(&list, "%s%.*s (%llu samples)", i ? ", " : "",
                      by_build ? SHORT_ID_LENGTH : -1,
                      by_build ? candidate->build_id : candidate->path,
                      (unsigned long long)candidate->samples);
    }
    if (candidates->count > MAX_LISTED)
        buffer_printf(&list, " and %zu more", candidates->count - MAX_LISTED);
    return buffer_text(&list);
}

static const struct candidate *find_present_build(struct query *query,
                                                  const candidate_list *candidates)
{
    /* Not in debug folders or on a server, which may have every build. */
    struct debug_search at_path = {.root_fd = query_options(query)->search.root_fd};

    vector_for_each (candidate, candidates) {
        AUTO(binary) struct binary *binary = NULL;

        if (succeeded(binary_find(candidate->path, candidate->build_id, &at_path, &binary)))
            return candidate;
    }
    return NULL;
}

static struct error *settle(struct query *query, struct object_wish wish,
                            const candidate_list *candidates, const struct notifier *notifier,
                            const struct candidate **out)
{
    const struct candidate *busiest = *out = &candidates->items[0];
    bool one_path = true, one_build = true;

    vector_for_each (candidate, candidates) {
        one_path &= strcmp(candidate->path, busiest->path) == 0;
        one_build &= same_build(candidate, busiest);
    }
    if (one_build)
        return NULL;

    AUTO_FREE char *list = list_candidates(candidates, one_path);
    const struct candidate *present = one_path ? find_present_build(query, candidates) : NULL;
    if (!present && !wish.take_busiest) {
        if (one_path)
            return error_with_hint(error_new("%zu builds of %s ran, and none is there now",
                                             candidates->count, busiest->path),
                                   "choose with --build-id from %s", list);
        return error_with_hint(
            error_new("%zu objects fit '%s'", candidates->count, wish.path ?: ""), "name one of %s",
            list);
    }
    *out = present ?: busiest;
    notify(notifier, "taking only %s%.*s, of %zu %s: %s",
           present ? "the one that is there now, " : "the busiest", present ? SHORT_ID_LENGTH : 0,
           (*out)->build_id, candidates->count, one_path ? "builds" : "objects", list);
    return NULL;
}

/* Copies of one build at several paths have the same addresses, so their rows are added up. */
static void keep_build(const struct catalog *catalog, const struct candidate *chosen,
                       struct counts *addresses)
{
    SCOPED(map_free) struct map kept = {0}; /* address to index plus one */
    struct count_row *rows = addresses->rows.items;
    size_t count = 0;

    vector_for_each (row, &addresses->rows) {
        struct candidate own = {row->frame.object};

        own.build_id = catalog_string(catalog, catalog_object(catalog, own.id).build_id);
        if (same_build(&own, chosen)) {
            struct map_entry *entry = map_insert(&kept, row->frame.address);

            if (!entry->number) {
                rows[count++] = *row;
                entry->number = count;
                continue;
            }
            count_row_add(&rows[entry->number - 1], row);
        }
        vector_free(&row->callers);
    }
    addresses->rows.count = count;
    counts_sort(addresses);
}

struct error *choose_object(struct query *query, struct object_wish wish,
                            const struct notifier *notifier, struct counts *addresses,
                            struct object *out)
{
    const struct catalog *catalog = query_catalog(query);
    AUTO_FREE candidate_list candidates = find_candidates(catalog, wish, addresses);
    const struct candidate *chosen;

    if (!candidates.count)
        return error_with_hint(error_new("no sample is in %s ELF file that fits '%s'",
                                         wish.build_id ? "that build of an" : "an",
                                         wish.path ?: ""),
                               "'perch report --by object' lists those that have samples");
    TRY(settle(query, wish, &candidates, notifier, &chosen));
    keep_build(catalog, chosen, addresses);
    *out = catalog_object(catalog, chosen->id);
    return NULL;
}
