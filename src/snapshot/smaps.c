#include "snapshot/smaps.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/affix.h"

static void add_entry(smaps *entries, const struct smaps_entry *last, const char *line)
{
    struct smaps_entry entry = {0};
    struct area *area = &entry.area;
    char access[5] = "";
    unsigned major, minor;
    uint64_t end;
    int path_offset = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &area->start,
               &end, access, &area->file_offset, &major, &minor, &entry.inode, &path_offset) != 7 ||
        end <= area->start || (area->start | end) % PAGE_BYTES ||
        (last && area->start < last->area.start + last->area.size))
        return;
    area->size = end - area->start;
    area->access = (access[0] == 'r' ? AREA_READ : 0) | (access[1] == 'w' ? AREA_WRITE : 0) |
                   (access[2] == 'x' ? AREA_EXECUTE : 0) | (access[3] == 's' ? AREA_SHARED : 0);
    area->path = xstrdup(path_offset ? line + path_offset : "");
    entry.device = makedev(major, minor);
    vector_push(entries, entry);
}

static unsigned parse_traits(const char *flags)
{
    static const struct {
        char name[4];
        enum area_trait trait;
    } known[] = {
        {" dd", TRAIT_DONT_DUMP}, {" dc", TRAIT_NOT_FORKED}, {" wf", TRAIT_NOT_FORKED},
        {" io", TRAIT_DEVICE},    {" pf", TRAIT_DEVICE},     {" ht", TRAIT_HUGETLB},
        {" um", TRAIT_USERFAULT}, {" uw", TRAIT_USERFAULT},  {" ui", TRAIT_USERFAULT},
    };
    unsigned traits = 0;

    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (strstr(flags, known[i].name))
            traits |= known[i].trait;
    return traits;
}

static uint64_t bytes_of(const char *line, const char *key)
{
    size_t length = strlen(key);

    return strncmp(line, key, length) == 0 ? strtoull(line + length, NULL, 10) * KIB : 0;
}

void smaps_add_line(smaps *entries, const char *line)
{
    struct smaps_entry *last = entries->count ? &entries->items[entries->count - 1] : NULL;

    /* The name of a field starts with a capital, and an address never does. */
    if (*line < 'A' || *line > 'Z') {
        add_entry(entries, last, line);
    } else if (last && starts_with(line, "VmFlags:")) {
        last->traits = parse_traits(line + 8);
    } else if (last) {
        last->resident_bytes += bytes_of(line, "Rss:");
        last->own_bytes += bytes_of(line, "Anonymous:") + bytes_of(line, "Swap:");
    }
}

void smaps_free(smaps *entries)
{
    vector_for_each (entry, entries)
        free(entry->area.path);
    vector_free(entries);
}
