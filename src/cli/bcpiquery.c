/* bcpiquery: the reading commands, with the flags and environment variables of BCPI's. */
#include <ctype.h>
#include <errno.h>

#include "base/parse.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/extraction.h"
#include "export/documents.h"
#include "terminal/counts_view.h"
#include "terminal/summary.h"
#include "terminal/text.h"

#define DEFAULT_FOLDER "/var/tmp"

enum {
    FLAG_HOSTNAME = FLAG_LONG_ONLY,
    FLAG_BEGIN,
    FLAG_END,
    FLAG_OUTPUT,
    FLAG_JSON,
};

struct request {
    struct reading *reading;
    struct extraction extraction; /* its object, rows and `json` are for every command */
    const char *folder;
    bool verbose;
};

struct subcommand {
    const char *name;
    struct error *(*run)(struct request *request);
    size_t default_rows;
    const char *summary;
    const char *example;
};

static const struct flag flags[] = {
    {'p', "path", "DIR", "the folder that bcpid was given (" DEFAULT_FOLDER ")"},
    {'f', "file", "FILE", "read this recording instead; repeat to merge"},
    {'o', "object", "TEXT", "only the object whose path contains TEXT"},
    {'c', "counter", "LABEL", "only this event"},
    {'n', "rows", "ROWS", "at most this many rows; 0 means all"},
    {FLAG_HOSTNAME, "hostname", "NAME", "only this host"},
    {FLAG_BEGIN, "begin", "TIME", "from YYYY-MM-DD_HH:MM:SS, in UTC"},
    {FLAG_END, "end", "TIME", "up to that time"},
    {FLAG_OUTPUT, "output", "FILE", "where extract writes (" DEFAULT_ADDRESS_FILE ")"},
    {'g', "graph", NULL, "extract adds each address's callers"},
    {'v', "verbose", NULL, "say what is being read"},
    {FLAG_JSON, "json", NULL, "print JSON"},
    {'d', "depth", "N", "has no effect, as in BCPI"},
    {'e', "edges", "N", "has no effect, as in BCPI"},
    {'k', "checksum", "FILE", "has no effect, as in BCPI"},
    {0},
};

static struct error *parse_utc(const char *text, int64_t *out_ns)
{
    AUTO_FREE char *rfc3339 = xasprintf("%sZ", text);
    char *separator = strchr(rfc3339, '_');

    if (separator)
        *separator = 'T';
    if (!strchr(text, '-') || !succeeded(parse_time(rfc3339, realtime_now_ns(), out_ns)))
        return error_with_hint(error_new("'%s' is not a time", text),
                               "write it as 2026-03-01_14:05:00, in UTC");
    return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
    struct request *request = context;
    struct extraction *extraction = &request->extraction;
    struct filter *filter = &request->reading->filter;
    uint64_t rows;

    switch (id) {
    case 'f':
        vector_push(&request->reading->inputs, value);
        return NULL;
    case 'c':
        free(filter->event);
        filter->event = xstrdup(value);
        return NULL;
    case 'n':
        TRY(parse_number(value, 0, UINT32_MAX, &rows));
        extraction->max_rows = rows;
        return NULL;
    case FLAG_HOSTNAME:
        vector_push(&filter->hosts, xstrdup(value));
        return NULL;
    case FLAG_BEGIN:
    case FLAG_END:
        TRY(parse_utc(value, id == FLAG_BEGIN ? &filter->since_ns : &filter->until_ns));
        return filter->since_ns > filter->until_ns ? error_new("--end is earlier than --begin")
                                                   : NULL;
    default:
        request->folder = id == 'p' ? value : request->folder;
        request->verbose |= id == 'v';
        extraction->object.path = id == 'o' ? value : extraction->object.path;
        extraction->output = id == FLAG_OUTPUT ? value : extraction->output;
        extraction->format.with_callers |= id == 'g';
        extraction->json |= id == FLAG_JSON;
        return NULL;
    }
}

static struct error *run_extract(struct request *request)
{
    request->extraction.object.take_busiest = true;
    return extract(request->reading, request->extraction);
}

static struct error *list(struct request *request, enum counted_by by)
{
    const struct extraction *options = &request->extraction;
    struct reading *reading = request->reading;
    SCOPED(counts_free) struct counts counts = {0};
    struct terminal terminal = terminal_for(stdout);
    bool is_dump = by == COUNT_BY_ADDRESS;

    if (options->object.path)
        vector_push(&reading->filter.objects, xstrdup(options->object.path));
    TRY(reading_open(reading));
    TRY(counts_collect(reading->query, by, &counts));
    counts_truncate(&counts, options->max_rows ?: SIZE_MAX);
    reading_pause(reading);

    if (options->json) {
        json_t *rows = counts_document(&counts, reading->query, is_dump ? &options->format : NULL);

        json_print(json_pack("{so}", "rows", rows), stdout);
    } else {
        if (is_dump) {
            print_info(&terminal, query_info(reading->query));
            putchar('\n');
        }
        print_counts_table(&terminal, &counts, by, reading->query);
    }
    reading_explain_if_empty(reading);
    return NULL;
}

static struct error *run_functions(struct request *request)
{
    return list(request, COUNT_BY_FUNCTION);
}

static struct error *run_programs(struct request *request)
{
    return list(request, COUNT_BY_OBJECT);
}

static struct error *run_dump(struct request *request)
{
    return list(request, COUNT_BY_ADDRESS);
}

/* A store reads on past a damaged file, and says so in a note. */
static struct error *refuse_skipping(struct sink *sink, const struct mark *mark)
{
    (void)sink;
    if (mark->kind != MARK_NOTE || !strstr(mark->note, " a file: "))
        return NULL;
    return error_with_hint(error_new("%s", mark->note), "remove the file, or restore it");
}

static struct error *run_check(struct request *request)
{
    struct reading *reading = request->reading;
    struct sink sink = {sink_discard, refuse_skipping};

    /* A store answers from its coarsest files that will do, so each of these reads others. */
    TRY(reading_open(reading));
    TRY(query_scan(reading->query, 0, &sink));
    TRY(query_scan_coarsely(reading->query, 0, MINUTE_NS, &sink));
    TRY(query_scan(reading->query, NEED_TIMES, &sink));
    reading_pause(reading);

    const struct profile_info *info = query_info(reading->query);
    if (request->extraction.json) {
        json_print(info_document(info), stdout);
        return NULL;
    }
    vector_for_each (input, &reading->inputs) {
        AUTO_FREE char *safe = text_safe(*input);
        printf("%s: ok\n", safe);
    }
    printf("%s sample%s\n", human_count(info->samples).text, plural(info->samples));
    return NULL;
}

static const struct subcommand subcommands[] = {
    {"extract", run_extract, 0, "write one object's samples by address, for struct analysis",
     "-o libc.so.6 -c dc-misses"},
    {"functions", run_functions, 25, "show the functions with the most samples", "-o libc.so.6"},
    {"programs", run_programs, 20, "show the programs and libraries with the most samples",
     "--begin 2026-03-01_00:00:00"},
    {"dump", run_dump, 0, "describe the data, and show the samples at each address", "-n 40"},
    {"check", run_check, 0, "read the data through, and fail if it is damaged", "-f profile.perch"},
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* In a folder that others share, bcpid keeps its store one level down. */
static char *find_store(const char *folder)
{
    AUTO_FREE char *inner = xasprintf("%s/perch/", folder);

    return access(inner, F_OK) == 0 ? xasprintf("%s/perch", folder) : xstrdup(folder);
}

static int run_subcommand(const struct subcommand *subcommand, int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct request request = {&reading, {.max_rows = subcommand->default_rows}, DEFAULT_FOLDER};
    AUTO_FREE char *name = xasprintf("bcpiquery %s", subcommand->name);
    AUTO_FREE char *description =
        xasprintf("%c%s.\n", toupper(*subcommand->summary), subcommand->summary + 1);
    AUTO_FREE char *example = xasprintf("  %s %s\n", name, subcommand->example);
    struct command_line line = {
        "[FLAGS]", description, example, {{"Flags", flags, apply, &request}}};

    if (subcommand->run == run_extract)
        line.groups[1] = extraction_flags(&request.extraction);
    argv[0] = name;
    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    AUTO_FREE char *store = find_store(request.folder);
    const char *symbols = variable("BCPI_SYMROOT") ?: variable("BCPI_SYMPATH");
    if (!reading.inputs.count)
        vector_push(&reading.inputs, store);
    if (symbols)
        vector_push(&reading.debug_directories, symbols);
    reading.sysroot = variable("BCPI_SYSROOT");
    reading.all_events = true;
    for (size_t i = 0; request.verbose && i < reading.inputs.count; i++)
        console_say("reading %s", reading.inputs.items[i]);

    struct error *error = subcommand->run(&request);
    if (error && error->code == ENOENT && !reading.source)
        error = error_with_hint(error, "check -p, -f, BCPI_SYSROOT and BCPI_SYMROOT");
    return reading_finish(&reading, error);
}

static void print_overview(void)
{
    fputs("Usage: bcpiquery COMMAND [FLAGS]\n\n"
          "Reads what bcpid or perch recorded, with the flags of BCPI's tool.\n\nCommands:\n",
          stdout);
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
        printf("  %-10s %s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\nEnvironment:\n"
          "  BCPI_SYSROOT  look for binaries under this folder first\n"
          "  BCPI_SYMROOT  look for debug files in this folder too; also BCPI_SYMPATH\n\n"
          "Examples:\n"
          "  bcpiquery programs\n"
          "  bcpiquery help extract\n",
          stdout);
}

int bcpiquery_main(int argc, char **argv)
{
    bool wants_help = argc < 2 || strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
                      strcmp(argv[1], "-h") == 0;

    if (wants_help && argc < 3) {
        print_overview();
        return EXIT_DONE;
    }

    const char *name = argv[wants_help ? 2 : 1];
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
        if (strcmp(name, subcommands[i].name) == 0)
            return wants_help ? run_subcommand(&subcommands[i], 2, (char *[]){NULL, "--help", NULL})
                              : run_subcommand(&subcommands[i], argc - 1, argv + 1);
    return console_usage("bcpiquery", error_new("unknown command '%s'", name));
}
