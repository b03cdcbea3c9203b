/* perch extract: one object's sample counts by address, in BCPI's format. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/extraction.h"
#include "cli/filter_flags.h"

static const struct flag flags[] = {
    {'o', "output", "FILE", "write to FILE (" DEFAULT_ADDRESS_FILE "), or - to print"},
    {'g', "graph", NULL, "add each address's callers"},
    {FLAG_LONG_ONLY, "json", NULL, "print JSON instead"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    struct extraction *extraction = context;

    extraction->output = id == 'o' ? value : extraction->output;
    extraction->format.with_callers |= id == 'g';
    extraction->json |= id == FLAG_LONG_ONLY;
    return NULL;
}

int extract_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct extraction extraction = {0};
    struct command_line line = {
        .usage = "--object PATH [-o FILE] [FLAGS]",
        .description =
            "Writes how many samples of each event fell on each instruction of one build of\n"
            "one file, as BCPI's struct analysis and 'perch layout' read them.\n",
        .examples = "  perch extract --object /usr/bin/redis-server --since 1h\n"
                    "  perch extract --object libc.so.6 -g -o libc.csv\n"
                    "  perch extract --object '[kernel]' --event dc-misses\n",
        .groups = {{"Output", flags, apply, &extraction},
                   extraction_flags(&extraction),
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;
    if (reading.filter.objects.count != 1)
        return console_usage(argv[0],
                             error_with_hint(error_new("extract needs one --object"),
                                             "'perch report --by object' lists those there are"));

    /* Here it chooses rather than filters, so that "./app" works too. */
    AUTO_FREE char *object = reading.filter.objects.items[--reading.filter.objects.count];
    extraction.object.path = object;
    return reading_finish(&reading, extract(&reading, extraction));
}
