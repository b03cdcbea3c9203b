/* perch diff: what changed between two profiles, or two windows of one. */
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/no_match.h"
#include "cli/output_file.h"
#include "cli/reading.h"
#include "clock/anchor.h"
#include "export/diff_document.h"
#include "export/page.h"
#include "query/terms.h"
#include "terminal/diff_view.h"
#include "terminal/human.h"

#define DEFAULT_SIGNIFICANT_ROWS 25
#define DEFAULT_OTHER_ROWS 5

enum {
    FLAG_BASELINE = FLAG_LONG_ONLY,
    FLAG_NORMALIZE,
    FLAG_FAIL_OVER,
    FLAG_TOLERANCE,
    FLAG_BY,
    FLAG_WIDE,
    FLAG_JSON,
    FLAG_HTML,
};

struct options {
    const char *inputs[2]; /* NULL with a baseline */
    bool has_baseline;
    struct time_window baseline;
    bool normalize;
    bool has_limit;
    double limit;
    double tolerance;
    enum grouping by;
    const char *label;
    size_t max_rows; /* 0 unless -n is given */
    bool wide;
    bool json;
    const char *html;
};

/* BEFORE and AFTER. */
struct profiles {
    struct diff_side sides[2];
    struct buffer for_page[2]; /* with --html */
};

static const struct flag flags[] = {
    {FLAG_BASELINE, "baseline", "FROM..TO",
     "compare this window of -i with --since and --until,\nor else with all that follows it"},
    {FLAG_NORMALIZE, "normalize", NULL, "compare shares of the total, not weights"},
    {FLAG_FAIL_OVER, "fail-over", "PERCENT",
     "exit with 3 if the total, or a significant row, grew\nby more than this of the earlier "
     "total"},
    {FLAG_TOLERANCE, "tolerance", "PERCENT", "a row that changed less is not significant (3%)"},
    {FLAG_BY, "by", "WHAT",
     "function (the default), line, object, process,\nthread, cgroup, host, state or label:KEY"},
    {'n', "rows", "ROWS", "show at most this many rows; 0 means all"},
    {FLAG_WIDE, "wide", NULL, "never shorten a name"},
    {FLAG_JSON, "json", NULL, "print JSON, with all rows unless -n is given"},
    {FLAG_HTML, "html", "FILE", "also write a page with a differential flame graph"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    struct options *options = context;
    uint64_t rows;

    switch (id) {
    case FLAG_BASELINE:
        options->has_baseline = true;
        return time_window_parse(value, realtime_now_ns(), &options->baseline);
    case FLAG_FAIL_OVER:
        options->has_limit = true;
        return parse_percent(value, &options->limit);
    case FLAG_TOLERANCE:
        return parse_percent(value, &options->tolerance);
    case FLAG_BY:
        TRY(grouping_parse(value, &options->by, &options->label));
        return options->by == BY_TIME ? error_new("two profiles have no times in common") : NULL;
    case FLAG_HTML:
        options->html = value;
        return NULL;
    case 'n':
        TRY(parse_number(value, 0, UINT32_MAX, &rows));
        options->max_rows = rows ?: SIZE_MAX;
        return NULL;
    default:
        options->normalize |= id == FLAG_NORMALIZE;
        options->wide |= id == FLAG_WIDE;
        options->json |= id == FLAG_JSON;
        return NULL;
    }
}

/* Profilers have many names for CPU time. */
static bool is_cpu_time(const struct event_info *event)
{
    return strcmp(event->unit, UNIT_NANOSECONDS) == 0 && strcmp(event->name, "wall") != 0;
}

static void choose_event(struct reading *reading, const char *name)
{
    free(reading->filter.event);
    reading->filter.event = name ? xstrdup(name) : NULL;
}

/* Opens the later source on the event that the earlier one was read for, or else on what stands for
 * it there. */
static struct error *open_on_event(struct reading *reading, const struct event_info *wanted)
{
    TRY(reading_open(reading));

    const struct profile_info *info = &reading->source->info;
    const struct event_info *first = &query_info(reading->query)->events[0];
    bool has_same = profile_has_event(info, wanted->name);
    bool stands_for_it = reading->filter.event || (is_cpu_time(first) && is_cpu_time(wanted));
    if (has_same ? strcmp(first->name, wanted->name) == 0 : stands_for_it)
        return NULL;

    AUTO_FREE char *unmodified = xstrndup(wanted->name, strcspn(wanted->name, ":"));
    const char *name = !has_same && profile_has_event(info, unmodified) ? unmodified : wanted->name;
    reading_close(reading);
    reading_pause(reading);
    choose_event(reading, name);
    return reading_open(reading);
}

static struct error *match_units(struct diff_side sides[2])
{
    const struct event_info *before = sides[BEFORE].info.events, *after = sides[AFTER].info.events;

    if (event_has_fractions(before) != event_has_fractions(after))
        diff_side_allow_fractions(&sides[event_has_fractions(before) ? AFTER : BEFORE]);
    if (strcmp(before->unit, after->unit) != 0)
        return error_with_hint(error_new("the unit of %s is %s, but before it was %s", before->name,
                                         after->unit, before->unit),
                               "record both with the same event");
    return NULL;
}

static struct error *read_side(struct reading *reading, const struct options *options,
                               struct time_window window, struct profiles *profiles, int side)
{
    struct diff_side *sides = profiles->sides;

    if (options->inputs[side]) {
        reading->inputs.count = 0;
        vector_push(&reading->inputs, options->inputs[side]);
    }
    reading->no_lines = options->by != BY_LINE;
    reading->filter.since_ns = INT64_MIN;
    reading->filter.until_ns = INT64_MAX;
    reading->filter.window = window;
    TRY(side == BEFORE ? reading_open(reading)
                       : open_on_event(reading, &sides[BEFORE].info.events[0]));
    TRY(diff_side_collect(reading->query, options->by, options->label, &sides[side]));
    if (side == AFTER)
        TRY(match_units(sides));
    reading_tell_coverage(reading);
    if (!sides[side].rows.count)
        return error_wrap(explain_no_match(reading->query, &reading->source->info),
                          "too few samples to tell");
    if (options->html)
        TRY(page_side_collect(reading->query, options->inputs[side], &profiles->for_page[side]));
    reading_close(reading);
    reading_pause(reading);
    return NULL;
}

static struct error *read_sides(struct reading *reading, const struct options *options,
                                struct profiles *profiles)
{
    struct time_window chosen = reading->filter.window;
    struct time_window windows[] = {options->has_baseline ? options->baseline : chosen, chosen};
    struct time_window rest = {options->baseline.until, chosen.until};
    /* Opening a source completes the name in that source's way. */
    AUTO_FREE char *typed = reading->filter.event ? xstrdup(reading->filter.event) : NULL;

    if (!moment_is_set(chosen.since) && !time_window_is_backwards(rest, true))
        windows[AFTER] = rest;
    for (int side = BEFORE; side <= AFTER; side++) {
        choose_event(reading, typed);

        struct error *error = read_side(reading, options, windows[side], profiles, side);
        if (error)
            return error_wrap(error, side == BEFORE ? "before" : "after");
    }
    return NULL;
}

static int announce(const struct diff *diff, struct diff_verdict verdict, double limit)
{
    if (verdict.outcome == LIMIT_KEPT)
        return EXIT_DONE;
    if (verdict.outcome == LIMIT_UNDECIDED)
        return console_fail(error_with_hint(
            error_new("too few samples (%s and %s) to tell a growth of %g%% from noise",
                      human_count(diff->total[BEFORE].samples).text,
                      human_count(diff->total[AFTER].samples).text, 100 * limit),
            "record for longer or with a higher -F, or raise --fail-over"));
    if (verdict.row)
        console_say("%s grew by %.1f%% of the earlier total; the limit is %g%%", verdict.row->name,
                    100 * verdict.growth, 100 * limit);
    else
        console_say("the total grew by %.1f%%; the limit is %g%%", 100 * verdict.growth,
                    100 * limit);
    return EXIT_OVER_LIMIT;
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static struct error *save_page(const char *path, const struct profiles *profiles,
                               const struct diff *diff, const struct diff_verdict *verdict)
{
    SCOPED(output_free) struct output_file output = {0};
    struct notifier notifier = console_notifier(NULL);

    TRY(output_open_stream(&output, path));
    TRY(export_diff_page(profiles->for_page, diff, verdict, output.stream));
    return output_commit(&output, &notifier);
}

static int compare(const struct options *options, const struct profiles *profiles)
{
    enum diff_scaling scaling = options->normalize      ? SCALE_TO_TOTAL
                                : options->has_baseline ? SCALE_TO_DURATION
                                                        : SCALE_NOTHING;
    SCOPED(diff_free)
    struct diff diff =
        diff_compare(profiles->sides, (struct diff_options){scaling, options->tolerance});
    struct diff_verdict verdict = diff_judge(&diff, options->limit);
    struct terminal terminal = terminal_for(stdout);
    size_t usual_rows = MIN(diff.significant_count + DEFAULT_OTHER_ROWS, DEFAULT_SIGNIFICANT_ROWS);

    const struct diff_verdict *judged = options->has_limit ? &verdict : NULL;
    if (options->html && console_fail(save_page(options->html, profiles, &diff, judged)))
        return EXIT_FAILED;

    terminal.wide = options->wide;
    if (options->json)
        json_print(diff_document(&diff, judged, options->max_rows ?: SIZE_MAX), stdout);
    else if (!is_standard_output(options->html))
        print_diff(&terminal, &diff, options->inputs, options->by, options->max_rows ?: usual_rows);
    return options->has_limit ? announce(&diff, verdict, options->limit) : EXIT_DONE;
}

static int run(struct reading *reading, const struct options *options)
{
    struct profiles profiles = {0};
    int status = reading_finish(reading, read_sides(reading, options, &profiles));

    if (status == EXIT_DONE)
        status = compare(options, &profiles);
    for (int side = BEFORE; side <= AFTER; side++) {
        diff_side_free(&profiles.sides[side]);
        buffer_free(&profiles.for_page[side]);
    }
    return status;
}

static struct error *check_operands(const struct options *options, const struct reading *reading,
                                    int count)
{
    if (options->json && is_standard_output(options->html))
        return error_with_hint(error_new("the page and the JSON cannot share standard output"),
                               "give --html a file");
    if (options->html && options->by != BY_FUNCTION)
        return error_with_hint(error_new("the page compares functions"), "leave out --by");
    if (options->has_baseline && count)
        return error_with_hint(error_new("--baseline compares two windows of one source"),
                               "name the source with -i");
    if (!options->has_baseline && (count != 2 || reading->inputs.count))
        return error_with_hint(error_new("diff needs two things to compare"),
                               "give BEFORE AFTER, or -i SOURCE --baseline SINCE..UNTIL");
    return NULL;
}

int diff_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct options options = {.tolerance = DEFAULT_TOLERANCE};
    struct command_line line = {
        .usage = "(BEFORE AFTER | --baseline SINCE..UNTIL) [FLAGS]",
        .description =
            "Shows how each function's own weight changed. A row is significant when neither\n"
            "sampling noise nor a small drift of all rows together explains its change.\n",
        .examples = "  perch diff old.perch new.perch\n"
                    "  perch diff old.perch new.perch --fail-over 5%     for a CI job\n"
                    "  perch diff old.perch new.perch --html change.html\n"
                    "  perch diff --baseline 25h..24h --since 1h         against yesterday\n"
                    "  perch diff --baseline 2h..1h --by process --normalize\n",
        .groups = {{"Comparison", flags, apply, &options},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
        .max_operands = 2,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = check_operands(&options, &reading, parsed.operand_count);
    if (error)
        return console_usage(argv[0], error);
    for (int i = 0; i < parsed.operand_count; i++)
        options.inputs[i] = parsed.operands[i];
    return run(&reading, &options);
}
