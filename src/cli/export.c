/* perch export: the samples in a format for other programs. */
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/output_file.h"
#include "cli/reading.h"
#include "export/copy.h"
#include "export/folded.h"
#include "export/jsonl.h"
#include "store/recording.h"

enum format {
    FORMAT_NONE = -1,
    FORMAT_FOLDED,
    FORMAT_JSONL,
    FORMAT_PERCH,
};

enum {
    FLAG_FORMAT = FLAG_LONG_ONLY,
    FLAG_JSON,
    FLAG_SAMPLES,
    FLAG_ADDRESSES,
};

struct options {
    int format; /* enum format */
    const char *output;
    bool samples;
    bool addresses;
};

static const struct flag flags[] = {
    {FLAG_FORMAT, "format", "FORMAT",
     "folded: a line for each stack, for flame graphs\n"
     "jsonl: a JSON object for each sample, in time order\n"
     "perch: a recording with its lines and inlined calls"},
    {FLAG_JSON, "json", NULL, "the same as --format jsonl"},
    {'o', "output", "FILE", "write to FILE (default: standard output)"},
    {FLAG_SAMPLES, "samples", NULL, "folded: count samples instead of adding weights"},
    {FLAG_ADDRESSES, "addresses", NULL, "jsonl: add each frame's object, address and line"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    static const char *const formats[] = {"folded", "jsonl", "perch", NULL};
    struct options *options = context;

    if (id == FLAG_FORMAT)
        return flag_choice(value, formats, &options->format);
    if (id == FLAG_JSON)
        options->format = FORMAT_JSONL;
    if (id == 'o')
        options->output = strcmp(value, "-") == 0 ? NULL : value;
    options->samples |= id == FLAG_SAMPLES;
    options->addresses |= id == FLAG_ADDRESSES;
    return NULL;
}

static struct error *check_options(const struct options *options)
{
    if (options->format == FORMAT_NONE)
        return error_with_hint(error_new("export needs a --format"),
                               "use one of folded, jsonl, perch");
    if (options->samples && options->format != FORMAT_FOLDED)
        return error_new("--samples is for --format folded");
    if (options->addresses && options->format != FORMAT_JSONL)
        return error_new("--addresses is for --format jsonl");
    if (options->format == FORMAT_PERCH && !options->output)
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

static struct error *write_text(struct reading *reading, const struct options *options,
                                struct output_file *output)
{
    TRY(output_open_stream(output, options->output));
    reading->write_quietly =
        lseek(fileno(output->stream), 0, SEEK_CUR) < 0; /* a pipe or terminal */
    if (options->format == FORMAT_FOLDED)
        return export_folded(reading->query, options->samples ? FOLDED_SAMPLES : FOLDED_WEIGHT,
                             output->stream);
    return export_jsonl(reading->query, (struct jsonl_options){.addresses = options->addresses},
                        output->stream);
}

static struct error *run(struct reading *reading, const struct options *options)
{
    SCOPED(output_free) struct output_file output = {0};

    reading->all_events = options->format == FORMAT_PERCH;
    reading->no_lines = options->format == FORMAT_FOLDED;
    TRY(reading_open(reading));
    if (options->format == FORMAT_PERCH)
        TRY(write_recording(reading->query, &output, options->output));
    else
        TRY(write_text(reading, options, &output));
    reading_tell_coverage(reading);
    reading_explain_if_empty(reading);
    /* The output may be taking an input's name. */
    reading_close(reading);
    return output_commit(&output, &reading->notifier);
}

int export_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    struct options options = {.format = FORMAT_NONE};
    struct command_line line = {
        .usage = "--format FORMAT [-o FILE] [FLAGS]",
        .description =
            "Writes the samples that pass the filters. A file appears only once it is whole,\n"
            "and only you can read it. A recording that is in its way is renamed FILE.1.\n",
        .examples = "  perch export --format folded | flamegraph.pl > flame.svg\n"
                    "  perch export --format jsonl --comm worker -o worker.jsonl\n"
                    "  perch export --format perch -i a.perch -i b.perch -o both.perch\n",
        .groups = {{"Output", flags, apply, &options},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = check_options(&options);
    return error ? console_usage(argv[0], error)
                 : reading_finish(&reading, run(&reading, &options));
}
