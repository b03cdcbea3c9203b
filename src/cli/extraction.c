#include "cli/extraction.h"

#include <errno.h>
#include <inttypes.h>

#include "cli/console.h"
#include "cli/no_match.h"
#include "cli/output_file.h"
#include "terminal/human.h"

/* Where _text is in vmlinux, unless CONFIG_PHYSICAL_START was changed. Elsewhere it depends on the
 * kernel's version and configuration. */
#ifdef __x86_64__
#define USUAL_KERNEL_BASE 0xffffffff81000000
#else
#define USUAL_KERNEL_BASE 0
#endif

enum {
    FLAG_BUILD_ID = FLAG_LONG_ONLY,
    FLAG_BASE,
};

static const struct flag flags[] = {
    {FLAG_BUILD_ID, "build-id", "HEX", "the build, if several ran; its start is enough"},
    {FLAG_BASE, "base", "HEX",
     "add this to each address: where the kernel's _text\nor a module's code is"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    struct extraction *extraction = context;
    char *end;

    if (id == FLAG_BUILD_ID) {
        extraction->object.build_id = value;
        return NULL;
    }
    errno = 0;
    extraction->has_base = true;
    extraction->format.base = strtoull(value, &end, 16);
    if (errno || end == value || end[strspn(end, " \t\r\n")] || strchr(value, '-'))
        return error_new("'%s' is not an address in hexadecimal", value);
    return NULL;
}

struct flag_group extraction_flags(struct extraction *extraction)
{
    return (struct flag_group){"Addresses", flags, apply, extraction};
}

/* A recording keeps no kernel address, because that would give the kernel's layout away. */
static uint64_t default_base(struct object object, const struct notifier *notifier)
{
    uint64_t base = object.kind == OBJECT_KERNEL ? USUAL_KERNEL_BASE : 0;

    if (object.kind == OBJECT_KERNEL)
        notify(notifier, "taking _text to be at %" PRIx64 "; --base changes that", base);
    if (object.kind == OBJECT_MODULE)
        notify(notifier, "addresses are offsets into the module's code; --base adds where it is");
    return base;
}

/* A file that is here is meant by the path that the kernel would give it. */
static char *wished_path(const char *text)
{
    return text && strchr(text, '/') ? realpath(text, NULL) : NULL;
}

static struct error *find_addresses(struct reading *reading, struct object_wish wish,
                                    struct counts *addresses, struct object *object)
{
    AUTO_FREE char *real = wished_path(wish.path);
    struct object_wish really = wish;

    reading->all_events = true;
    TRY(reading_open(reading));
    TRY(counts_collect(reading->query, COUNT_BY_ADDRESS, addresses));
    if (!addresses->rows.count)
        return explain_no_match(reading->query, &reading->source->info);

    vector_for_each (row, &addresses->rows) {
        const struct catalog *catalog = query_catalog(reading->query);
        const char *path = catalog_string(catalog, catalog_object(catalog, row->frame.object).path);

        if (real && strcmp(path, real) == 0)
            really.path = real;
    }
    return choose_object(reading->query, really, &reading->notifier, addresses, object);
}

struct error *extract(struct reading *reading, struct extraction extraction)
{
    SCOPED(counts_free) struct counts addresses = {0};
    SCOPED(output_free) struct output_file output = {0};
    struct object object = {0};

    TRY(find_addresses(reading, extraction.object, &addresses, &object));
    counts_truncate(&addresses, extraction.max_rows ?: SIZE_MAX);
    if (!extraction.has_base)
        extraction.format.base = default_base(object, &reading->notifier);

    struct query *query = reading->query;
    progress_clear(&reading->progress);
    TRY(output_open_stream(&output, extraction.output
                                        ?: extraction.json ? NULL
                                                           : DEFAULT_ADDRESS_FILE));
    if (extraction.json)
        json_print(
            json_pack("{so}", "rows", counts_document(&addresses, query, &extraction.format)),
            output.stream);
    else
        write_address_info(&addresses, query_info(query), extraction.format, output.stream);

    AUTO_FREE char *path = xstrdup(catalog_string(query_catalog(query), object.path));
    /* The output may be taking an input's name. */
    reading_close(reading);
    TRY(output_commit(&output, &reading->notifier));
    if (output.path)
        console_say("wrote %s: %s address%s in %s", output.path,
                    human_count(addresses.rows.count).text, addresses.rows.count == 1 ? "" : "es",
                    path);
    return NULL;
}
