/* perch events */
#include <string.h>

#include "capture/perf_access.h"
#include "capture/tracing.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/flags.h"
#include "export/json.h"
#include "terminal/terminal.h"
#include "terminal/text.h"

#define NAME_COLUMNS 24

struct listing {
    struct terminal terminal;
    const char *pattern; /* or NULL */
    json_t *json;        /* NULL for text */
    const char *kind;
    const char *heading; /* printed before the first match of its kind */
    size_t count;
};

static const struct flag events_flags[] = {
    {FLAG_LONG_ONLY, "json", NULL, "print every event as JSON"},
    {0},
};

static void print_heading(struct listing *listing)
{
    const struct terminal *terminal = &listing->terminal;

    if (listing->heading)
        printf("%s%s%s%s\n", listing->count ? "\n" : "", terminal_style(terminal, STYLE_BOLD),
               TAKE(listing->heading), terminal_style(terminal, STYLE_PLAIN));
}

static void list_event(void *context, const char *name, const char *description)
{
    struct listing *listing = context;

    if (listing->pattern && !strcasestr(name, listing->pattern))
        return;

    AUTO_FREE char *safe_name = text_safe(name);
    if (listing->json) {
        json_array_append_new(listing->json, json_pack("{ssssss}", "name", safe_name, "kind",
                                                       listing->kind, "description", description));
    } else {
        size_t used = 2 + MAX(text_width(name), (size_t)NAME_COLUMNS) + 1;
        size_t room = listing->terminal.columns > used ? listing->terminal.columns - used : 0;

        print_heading(listing);
        if (*description)
            printf("  %-*s %.*s\n", NAME_COLUMNS, safe_name, (int)text_head(description, room),
                   description);
        else
            printf("  %s\n", safe_name);
    }
    listing->count++;
}

/* Only the full listing for a person says what is missing from it. */
static void remark(struct listing *listing, const char *line)
{
    if (listing->pattern || listing->json)
        return;
    print_heading(listing);
    printf("  %s\n", line);
}

static void list_generic(struct listing *listing, bool software)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        struct perf_event_attr attr = {event->type, .config = event->config, .exclude_kernel = 1};

        if (software ? event->type == PERF_TYPE_SOFTWARE
                     : event->type != PERF_TYPE_SOFTWARE && perf_event_can_open(&attr))
            list_event(listing, event->name, event->description);
    }
}

static void list_all(struct listing *listing)
{
    AUTO(tracing) struct tracing *tracing = NULL;
    AUTO(error) struct error *no_tracing = tracing_open(&tracing);

    listing->kind = "software";
    listing->heading = "Software events";
    list_generic(listing, true);

    listing->kind = "hardware";
    listing->heading = "Hardware events";
    if (perf_has_hardware_counters()) {
        list_generic(listing, false);
        cpu_events_list(list_event, listing);
    } else {
        remark(listing, "none: this machine has no hardware counters that we may use");
    }

    listing->kind = "call";
    listing->heading = "Calls (as root)";
    list_event(listing, "call:PATH:FUNC", "each call of a function in an executable or library");

    listing->kind = "tracepoint";
    listing->heading = "Tracepoints (as root)";
    if (tracing)
        tracing_list(tracing, list_event, listing);
    else
        remark(listing, no_tracing->hint);
}

int events_main(int argc, char **argv)
{
    bool wants_json = false;
    struct command_line line = {
        .usage = "[--json] [TEXT]",
        .description =
            "Lists the events that 'perch record -e' takes on this machine, or those whose\n"
            "names contain TEXT. An event can be followed by options:\n"
            "  ,sample_rate=N    one sample for every N events, whatever -F says\n"
            "  ,sample_ratio=N   N times fewer samples than otherwise\n"
            "  ,label=NAME       what reports call it\n"
            "  ,precise          as little skid as the hardware can manage\n",
        .examples = "  perch events\n"
                    "  sudo perch events sched\n",
        .groups = {{"Flags", events_flags, flag_set_true, &wants_json}},
        .max_operands = 1,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct listing listing = {terminal_for(stdout), parsed.operands[0],
                              wants_json ? json_array() : NULL};
    list_all(&listing);
    if (listing.json) {
        json_print(json_pack("{so}", "events", listing.json), stdout);
    } else if (!listing.count) {
        return console_fail(
            error_with_hint(error_new("no event's name contains '%s'", listing.pattern),
                            "'perch events' lists them all"));
    }
    return EXIT_DONE;
}
