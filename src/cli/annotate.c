/* perch annotate: the weight of each line and instruction of one function. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/no_match.h"
#include "cli/reading.h"
#include "export/documents.h"
#include "layout/annotated_fields.h"
#include "terminal/annotation_view.h"
#include "terminal/summary.h"

enum {
    FLAG_FULL = FLAG_LONG_ONLY,
    FLAG_WIDE,
    FLAG_JSON,
};

struct options {
    bool full, wide, json;
};

static const struct flag flags[] = {
    {FLAG_FULL, "full", NULL, "show all of a long function, not only its hot parts"},
    {FLAG_WIDE, "wide", NULL, "never shorten a line"},
    {FLAG_JSON, "json", NULL, "print JSON"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    struct options *options = context;

    (void)value;
    options->full |= id == FLAG_FULL;
    options->wide |= id == FLAG_WIDE;
    options->json |= id == FLAG_JSON;
    return NULL;
}

/* Warns of what is missing or doubtful. With neither lines nor instructions, that is a failure. */
static struct error *check_outcome(struct annotation *annotation)
{
    bool useful = annotation->files.count;
    struct error *problem = NULL;

    vector_for_each (file, &annotation->files)
        if (file->stale && file->weight.total)
            console_say("%s is newer than the binary, so its lines may have moved",
                        catalog_string(annotation->catalog, file->path));
    vector_for_each (listing, &annotation->listings) {
        useful |= !listing->problem;
        problem = problem ?: TAKE(listing->problem);
    }
    if (!useful)
        return problem;
    console_fail(problem);
    return NULL;
}

static void print_text(const struct query *query, const struct options *options,
                       const struct annotation *annotation)
{
    struct terminal terminal = terminal_for(stdout);
    SCOPED(gaps_free) struct gaps gaps = {0};

    terminal.wide = options->wide;
    print_annotation(&terminal, annotation, &query_info(query)->events[0], options->full);
    vector_for_each (listing, &annotation->listings)
        if (!annotation->files.count && !listing->problem)
            gaps_add(&gaps, query, listing->object);
    print_advice(&terminal, &gaps);
}

static struct error *run(struct reading *reading, const struct options *options, const char *name)
{
    SCOPED(stack_weights_free) struct stack_weights weights = {0};
    SCOPED(annotation_free) struct annotation annotation = {0};
    const struct row *row;

    TRY(reading_open(reading));
    TRY(stack_weights_collect(reading->query, NEED_NAMES, &weights));

    const struct profile_info *info = query_info(reading->query);
    reading_tell_coverage(reading);
    if (!info->samples)
        return explain_no_match(reading->query, &reading->source->info);

    SCOPED(table_free) struct table functions = table_of_frames(&weights, BY_FUNCTION);
    TRY(table_find_function(&functions, name, &row));
    TRY(annotation_build(reading->query, &weights, row->frame.function, &annotation));
    annotation_add_fields(reading->query, &annotation);
    reading_pause(reading);
    if (options->json)
        json_print(annotation_document(info, &annotation), stdout);
    else
        print_text(reading->query, options, &annotation);
    return check_outcome(&annotation);
}

int annotate_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct options options = {0};
    struct command_line line = {
        .usage = "FUNC [FLAGS]",
        .description =
            "Shows a function's source lines and instructions, each with its share of the\n"
            "function's weight. Self is its own code, with whatever was inlined into it;\n"
            "Total adds the calls that it makes. FUNC is a name, or a unique part of one.\n"
            "With debug information, each memory access shows the struct field it uses.\n",
        .examples = "  perch annotate parse_header\n"
                    "  perch annotate libz.so.1+0x4a10 --full\n"
                    "  perch annotate main --debug-dir build/ --json\n",
        .groups = {{"Output", flags, apply, &options},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
        .max_operands = 1,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;
    if (!parsed.operand_count)
        return console_usage(argv[0], error_with_hint(error_new("annotate needs a function's name"),
                                                      "'perch report' lists the heaviest"));
    return reading_finish(&reading, run(&reading, &options, parsed.operands[0]));
}
