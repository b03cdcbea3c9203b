/* perch info: what a source holds. */
#include "cli/commands.h"
#include "cli/filter_flags.h"
#include "cli/reading.h"
#include "export/documents.h"
#include "terminal/summary.h"

static const struct flag flags[] = {
    {FLAG_LONG_ONLY, "json", NULL, "print JSON"},
    {0},
};

static struct error *run(struct reading *reading, bool json)
{
    reading->all_events = reading->with_clocks = true;
    TRY(reading_open(reading));
    /* Even without filters, because reading it all is what finds damage. */
    TRY(query_scan(reading->query, NEED_NO_STACKS | NEED_NO_TASKS | NEED_ALL_READ,
                   &(struct sink){sink_discard}));
    reading_pause(reading);

    struct terminal terminal = terminal_for(stdout);
    if (json)
        json_print(info_document(query_info(reading->query)), stdout);
    else
        print_info(&terminal, query_info(reading->query));
    if (reading->source->info.samples)
        reading_explain_if_empty(reading);
    return NULL;
}

int info_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    bool json = false;
    struct command_line line = {
        .usage = "[FLAGS]",
        .description =
            "Describes a recording or a store: what was profiled, when and how, and each\n"
            "event's totals. With filters, the totals are of the samples that pass them.\n",
        .examples = "  perch info -i before.perch\n"
                    "  perch info -i /var/lib/perch --since 1d\n"
                    "  perch info --comm worker --json\n",
        .groups = {{"Output", flags, flag_set_true, &json},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    return parsed.finished ? parsed.status : reading_finish(&reading, run(&reading, json));
}
