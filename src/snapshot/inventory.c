#include "snapshot/inventory.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/affix.h"
#include "process/mapped_file.h"

/* A file's data up to this size is stored, so that the snapshot stands by itself. */
#define SMALL_FILE_BYTES (4 * MIB)
/* Reading a hole in shared memory fills it. Where holes cannot be found, this much is tolerated. */
#define CHEAP_HOLE_BYTES (64 * KIB)
#define MAX_HOLE_BYTES (256 * MIB)

struct decision {
    enum page_choice pages;
    enum area_rest rest;
};

int inventory_open_file(const struct inventory *inventory, uint32_t tid, const struct area *area,
                        const struct area_plan *plan)
{
    struct mapping mapping = {area->start,  area->size,  area->file_offset,
                              plan->device, plan->inode, .path = area->path};

    return mapped_file_open(&inventory->roots, inventory->root, tid, &mapping, &(struct stat){0});
}

static bool is_deleted(const struct area *area)
{
    return ends_with(area->path, " (deleted)");
}

/* For shared memory, and for a private view of what may be. */
static struct decision decide_shared(const struct inventory *inventory,
                                     const struct smaps_entry *entry, const struct area_plan *plan)
{
    const struct area *area = &entry->area;
    uint64_t absent_bytes = area->size - MIN(entry->resident_bytes, area->size);
    struct statfs file_system;

    if (area->size <= CHEAP_HOLE_BYTES)
        return (struct decision){PAGES_ALL, REST_ZERO};

    AUTO_CLOSE int fd = inventory_open_file(inventory, inventory->tid, area, plan);
    bool is_open = fd >= 0 && fstatfs(fd, &file_system) == 0;
    bool is_on_disk =
        *area->path == '/' && !is_deleted(area) && !(is_open && file_system.f_type == TMPFS_MAGIC);

    if (is_on_disk && area->size > SMALL_FILE_BYTES)
        return (struct decision){area->access & AREA_WRITE ? PAGES_TOUCHED : PAGES_NONE, REST_FILE};
    if (is_open)
        return (struct decision){PAGES_IN_FILE, REST_ZERO};
    if (absent_bytes <= (inventory->has_spare_memory ? MAX_HOLE_BYTES : CHEAP_HOLE_BYTES))
        return (struct decision){PAGES_ALL, REST_ZERO};
    return (struct decision){PAGES_TOUCHED, REST_UNKNOWN};
}

static struct decision decide_private_file(const struct inventory *inventory,
                                           const struct smaps_entry *entry,
                                           const struct area_plan *plan, bool may_be_written)
{
    const struct area *area = &entry->area;
    bool is_data = (area->access & (AREA_READ | AREA_EXECUTE)) == AREA_READ;
    bool is_only_copy = is_deleted(area) && (area->access || may_be_written);

    if (area->size <= SMALL_FILE_BYTES && (is_only_copy || is_data || may_be_written))
        return (struct decision){PAGES_ALL, REST_FILE};
    if (is_only_copy)
        return decide_shared(inventory, entry, plan);
    if (may_be_written)
        return (struct decision){PAGES_MODIFIED, REST_FILE};
    return (struct decision){area->access && !area->file_offset ? PAGES_FIRST : PAGES_NONE,
                             REST_FILE};
}

static struct decision decide(const struct inventory *inventory, const struct smaps_entry *entry,
                              const struct area_plan *plan)
{
    const struct area *area = &entry->area;

    if (entry->traits & TRAIT_DEVICE || area->start > INT64_MAX)
        return (struct decision){PAGES_NONE, REST_UNKNOWN};
    if (entry->traits & TRAIT_DONT_DUMP)
        return (struct decision){PAGES_NONE, REST_WITHHELD};
    if (strcmp(area->path, "[vdso]") == 0)
        return (struct decision){PAGES_ALL, REST_ZERO};
    if (entry->traits & TRAIT_HUGETLB)
        return (struct decision){PAGES_TOUCHED,
                                 area->access & AREA_SHARED ? REST_UNKNOWN : REST_ZERO};
    if (area->access & AREA_SHARED)
        return decide_shared(inventory, entry, plan);

    bool may_be_written =
        entry->own_bytes || (inventory->is_provisional && area->access & AREA_WRITE);
    if (entry->inode && strcmp(area->path, "/dev/zero") != 0)
        return decide_private_file(inventory, entry, plan, may_be_written);
    return (struct decision){may_be_written ? PAGES_TOUCHED : PAGES_NONE, REST_ZERO};
}

/* `name` is "smaps", or "maps" for the mappings alone. */
static struct error *read_entries(uint32_t tid, const char *name, smaps *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%u/%s", tid, name);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    FILE *stream = fopen(path, "re");

    if (!stream)
        return error_from_errno("cannot read %s", path);
    while (out->count <= MAX_AREAS && getline(&line, &capacity, stream) > 0) {
        line[strcspn(line, "\n")] = '\0';
        smaps_add_line(out, line);
    }
    fclose(stream);
    if (out->count > MAX_AREAS)
        return error_with_hint(error_new("%s has more than %d mappings", path, MAX_AREAS),
                               "gcore has no such limit");
    return out->count ? NULL : error_with_code(error_new("%s is empty", path), ESRCH);
}

void inventory_read_ahead(struct inventory *inventory, uint32_t tid)
{
    error_free(read_entries(tid, "smaps", &inventory->read_ahead));
}

static bool is_still_true(const smaps *earlier, uint32_t tid)
{
    SCOPED(smaps_free) smaps present = {0};

    if (!earlier->count || !succeeded(read_entries(tid, "maps", &present)) ||
        present.count != earlier->count)
        return false;
    for (size_t i = 0; i < present.count; i++) {
        const struct area *then = &earlier->items[i].area, *now = &present.items[i].area;

        if (then->start != now->start || then->size != now->size || then->access != now->access ||
            then->file_offset != now->file_offset || strcmp(then->path, now->path) != 0 ||
            earlier->items[i].inode != present.items[i].inode)
            return false;
    }
    return true;
}

static void add_area(struct inventory *inventory, struct smaps_entry *entry,
                     struct process_state *state)
{
    struct area_plan plan = {.device = entry->device, .inode = entry->inode};
    struct decision decision = decide(inventory, entry, &plan);

    /* When huge pages run short, a write takes the page away from the clone. */
    plan.needs_freeze =
        entry->area.access & AREA_SHARED || entry->traits & (TRAIT_NOT_FORKED | TRAIT_HUGETLB);
    plan.pages = decision.pages;
    entry->area.rest = decision.rest;
    inventory->has_userfaultfd |= !!(entry->traits & TRAIT_USERFAULT);
    vector_push(&inventory->plans, plan);
    vector_push(&state->areas, entry->area);
    entry->area.path = NULL;
}

struct error *inventory_take(struct inventory *inventory, uint32_t tid, struct process_state *state)
{
    SCOPED(smaps_free) smaps entries = inventory->read_ahead;

    inventory->read_ahead = (smaps){0};
    inventory->tid = tid;
    inventory->is_provisional = is_still_true(&entries, tid);
    if (!inventory->is_provisional) {
        smaps_free(&entries);
        TRY(read_entries(tid, "smaps", &entries));
    }
    roots_follow(&inventory->roots, tid, &inventory->root);

    inventory->plans.count = 0;
    process_state_clear_areas(state);
    vector_for_each (entry, &entries)
        add_area(inventory, entry, state);
    return NULL;
}

struct error *inventory_confirm(struct inventory *inventory, uint32_t clone_pid,
                                struct process_state *state)
{
    SCOPED(smaps_free) smaps entries = {0};
    uint64_t lost_address = 0;

    if (!inventory->is_provisional)
        return NULL;
    TRY(read_entries(clone_pid, "smaps", &entries));

    for (size_t i = 0, next = 0; i < state->areas.count; i++) {
        struct area *area = &state->areas.items[i];
        struct area_plan *plan = &inventory->plans.items[i];

        while (next < entries.count && entries.items[next].area.start <= area->start)
            next++;

        const struct smaps_entry *entry = next ? &entries.items[next - 1] : NULL;
        bool is_there = entry && area->start - entry->area.start < entry->area.size;
        unsigned traits = is_there ? entry->traits : TRAIT_NOT_FORKED;
        if (plan->needs_freeze || plan->pages == PAGES_NONE ||
            !(traits & (TRAIT_DONT_DUMP | TRAIT_NOT_FORKED)))
            continue;
        plan->pages = PAGES_NONE;
        area->rest = traits & TRAIT_DONT_DUMP ? REST_WITHHELD : REST_UNKNOWN;
        if (area->rest == REST_UNKNOWN)
            lost_address = area->start;
    }
    if (lost_address)
        return error_with_hint(error_new("the mapping at 0x%" PRIx64
                                         " was kept from forks just as the clone was made",
                                         lost_address),
                               "take another snapshot, or use --no-clone");
    return NULL;
}

void inventory_free(struct inventory *inventory)
{
    smaps_free(&inventory->read_ahead);
    vector_free(&inventory->plans);
    roots_free(&inventory->roots);
}
