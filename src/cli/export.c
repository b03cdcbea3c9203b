/* perch export: the samples in a format for other programs. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/output_file.h"
#include "cli/reading.h"
#include "export/copy.h"
#include "export/formats.h"
#include "store/recording.h"

enum {
    FLAG_FORMAT = FLAG_LONG_ONLY,
    FLAG_JSON,
    FLAG_SAMPLES,
    FLAG_ADDRESSES,
};

struct options {
    const struct export_format *format;
    const char *output;
    struct export_options writer;
};

static const struct flag flags[] = {
    {FLAG_FORMAT, "format", "FORMAT",
     "folded: a line for each stack, for flame graphs\n"
     "jsonl: a JSON object for each sample, in time order\n"
     "html: the web view as one file; it has source text\n"
     "pprof: for go tool pprof, Pyroscope and Parca\n"
     "speedscope, firefox: for those viewers\n"
     "chrome: trace events, for Perfetto and Tracy\n"
     "svg: a flame graph, as a picture\n"
     "sgx-profile: time by address, for Gramine's old tools\n"
     "perch: a recording with its lines and inlined calls"},
    {FLAG_JSON, "json", NULL, "the same as --format jsonl"},
    {'o', "output", "FILE", "write to FILE (default: standard output)"},
    {FLAG_SAMPLES, "samples", NULL, "folded: count samples instead of adding weights"},
    {FLAG_ADDRESSES, "addresses", NULL, "jsonl: add each frame's object, address and line"},
    {0},
};

static struct error *with_format_names(struct error *error)
{
    SCOPED(buffer_free) struct buffer names = {0};

    for (const struct export_format *format = export_formats; format->name; format++)
        buffer_printf(&names, "%s%s", names.size ? ", " : "", format->name);
    return error_with_hint(error, "use one of %s", buffer_text(&names));
}

static struct error *choose_format(struct options *options, const char *name)
{
    const struct export_format *format = export_format_named(name);

    if (!format)
        return with_format_names(error_new("'%s' is not a format", name));
    if (options->format && options->format != format)
        return error_new("the format is %s already", options->format->name);
    options->format = format;
    return NULL;
}

static struct error *apply(void *context, int id, const char *value)
{
    struct options *options = context;

    if (id == FLAG_FORMAT || id == FLAG_JSON)
        return choose_format(options, id == FLAG_JSON ? "jsonl" : value);
    if (id == 'o')
        options->output = strcmp(value, "-") == 0 ? NULL : value;
    if (id == FLAG_SAMPLES)
        options->writer.folded = FOLDED_SAMPLES;
    options->writer.jsonl.addresses |= id == FLAG_ADDRESSES;
    return NULL;
}

static struct error *settle_options(struct options *options)
{
    if (!options->format && options->output)
        options->format = export_format_of_path(options->output);
    if (!options->format)
        return with_format_names(error_new("export needs a --format"));
    if (options->writer.folded == FOLDED_SAMPLES &&
        options->format != export_format_named("folded"))
        return error_new("--samples is for --format folded");
    if (options->writer.jsonl.addresses && options->format != export_format_named("jsonl"))
        return error_new("--addresses is for --format jsonl");
    if (!options->format->write && !options->output)
        return error_with_hint(error_new("a recording cannot go to standard output"),
                               "name a file with -o");
    return NULL;
}

static struct error *write_recording(struct query *query, struct output_file *output,
                                     const char *path)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    struct recording_writer *writer;
    const char *name;

    TRY(output_reserve_name(output, path, &name));
    TRY(recording_create(name, query_info(query), catalog, NULL, &writer));

    struct error *error =
        export_copy(query, catalog, recording_sink(writer)) ?: recording_finish(writer);
    (error ? recording_discard : recording_writer_free)(writer);
    return error;
}

static struct error *open_stream(struct reading *reading, const struct options *options,
                                 struct output_file *output)
{
    TRY(output_open_stream(output, options->output));
    if (options->format->binary && isatty(fileno(output->stream)))
        return error_with_hint(
            error_new("%s is binary, and the output is a terminal", options->format->name),
            "name a file, as in -o profile%s", options->format->extensions[0]);
    reading->write_quietly =
        lseek(fileno(output->stream), 0, SEEK_CUR) < 0; /* a pipe or terminal */
    return NULL;
}

static struct error *run(struct reading *reading, const struct options *options)
{
    const struct export_format *format = options->format;
    SCOPED(output_free) struct output_file output = {0};

    reading->all_events = format->all_events;
    reading->no_lines = format->no_lines;
    TRY(reading_open(reading));
    if (format->write)
        TRY(open_stream(reading, options, &output)
                ?: format->write(reading->query, &options->writer, output.stream));
    else
        TRY(write_recording(reading->query, &output, options->output));
    reading_tell_coverage(reading);
    reading_explain_if_empty(reading);
    /* The output may be taking an input's name. */
    reading_close(reading);
    return output_commit(&output, &reading->notifier);
}

int export_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct options options = {0};
    struct command_line line = {
        .usage = "[--format FORMAT] [-o FILE] [FLAGS]",
        .description =
            "Writes the samples that pass the filters. A file appears only once it is whole,\n"
            "and only you can read it. A recording that is in its way is renamed FILE.1.\n"
            "Without --format, an extension such as .svg or .pb.gz chooses it.\n",
        .examples = "  perch export -o flame.svg\n"
                    "  perch export --format folded | grep malloc\n"
                    "  perch export -o cpu.pb.gz && go tool pprof -top cpu.pb.gz\n"
                    "  perch export --format jsonl --comm worker -o worker.jsonl\n"
                    "  perch export --format perch -i a.perch -i b.perch -o both.perch\n",
        .groups = {{"Output", flags, apply, &options},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = settle_options(&options);
    return error ? console_usage(argv[0], error)
                 : reading_finish(&reading, run(&reading, &options));
}
