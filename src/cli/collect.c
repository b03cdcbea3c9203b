/* perch collect */
#include <poll.h>
#include <signal.h>

#include "base/parse.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/sampler_process.h"
#include "cli/snapshot_flags.h"
#include "snapshot/collector.h"
#include "snapshot/endpoint.h"
#include "snapshot/folder.h"
#include "terminal/human.h"

enum {
    FLAG_LISTEN = FLAG_LONG_ONLY,
    FLAG_TIMEOUT
};

struct collect_options {
    struct snapshot_flags files;
    struct endpoint endpoint;
    int64_t stall_ns;
    trigger_list triggers;
    char *token;
};

static const struct flag collect_flags[] = {
    {FLAG_LISTEN, "listen", "ADDR", "the path of a Unix socket, HOST:PORT, or a port on\nloopback"},
    {FLAG_TIMEOUT, "timeout", "DURATION", "give up on a sender that stalls this long (20s)"},
    {0},
};

static void options_free(struct collect_options *options)
{
    endpoint_free(&options->endpoint);
    triggers_free(&options->triggers);
    free(options->token);
}

static struct error *apply_flag(void *context, int id, const char *value)
{
    struct collect_options *options = context;

    if (id == FLAG_LISTEN) {
        endpoint_free(&options->endpoint);
        return endpoint_parse(value, &options->endpoint);
    }
    TRY(parse_duration(value, &options->stall_ns));
    return options->stall_ns > 0 ? NULL : error_new("it must be more than zero");
}

static struct error *finish_options(struct collect_options *options, char *const *triggers)
{
    if (!options->endpoint.text)
        return error_with_hint(error_new("there is nowhere to listen"),
                               "add --listen PATH for a Unix socket, or --listen HOST:PORT");
    while (*triggers)
        TRY(triggers_add(&options->triggers, *triggers++));
    TRY(snapshot_token(&options->files, &options->token));
    if (!options->endpoint.path && !options->token)
        return error_with_hint(error_new("listening on TCP needs a token"),
                               "give both ends the same PERCH_TOKEN or --token-file");
    options->files.directory = options->files.directory ?: DEFAULT_SNAPSHOT_FOLDER;
    return NULL;
}

static void serve(const struct collect_options *options, int listening_fd, int signal_fd)
{
    struct progress progress = progress_start(stderr);
    struct notifier notifier = console_notifier(&progress);
    AUTO(collector)
    struct collector *collector = collector_new(&(struct collector_options){
        listening_fd, options->files.directory, options->token, &options->triggers,
        options->stall_ns, &notifier, snapshot_reporter(&progress)});

    while (poll(&(struct pollfd){signal_fd, POLLIN}, 1, 0) <= 0) {
        collector_step(collector, signal_fd);

        struct collector_progress arriving = collector_progress(collector);
        if (arriving.snapshots)
            progress_show(&progress, "receiving %zu snapshot%s: %s", arriving.snapshots,
                          plural(arriving.snapshots), human_size(arriving.memory_bytes).text);
    }
    progress_clear(&progress);
}

static struct error *collect(struct collect_options *options)
{
    AUTO_CLOSE int signal_fd = -1;
    AUTO_CLOSE int listening_fd = -1;
    SCOPED(made_folders_tidy) made_folders made = {0};

    TRY(prepare_sampler_process((int[]){SIGINT, SIGTERM, hangup_unless_ignored(), 0}, &signal_fd));
    TRY(folder_sink_prepare(options->files.directory, &made));
    TRY(endpoint_listen(&options->endpoint, &listening_fd));
    console_say("listening on %s; Ctrl-C to stop", options->endpoint.text);
    serve(options, listening_fd, signal_fd);
    if (options->endpoint.path)
        unlink(options->endpoint.path);
    return NULL;
}

int collect_main(int argc, char **argv)
{
    SCOPED(options_free) struct collect_options options = {.stall_ns = 20 * NS_PER_SECOND};
    struct command_line line = {
        .usage = "--listen ADDR [FLAGS] [TRIGGER]...",
        .description =
            "Receives the snapshots of 'perch snapshot --to', for targets with no room of\n"
            "their own, and hands each sender its triggers. What a sender leaves unfinished\n"
            "is kept, marked incomplete. TCP is not encrypted: go through ssh.\n",
        .examples = "  perch collect --listen /run/perch.sock 3 7\n"
                    "  perch collect --listen 7374 --token-file token -o crashes signal:SEGV\n",
        .groups = {{"Flags", collect_flags, apply_flag, &options},
                   snapshot_flag_group(&options.files)},
        .max_operands = INT32_MAX,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = finish_options(&options, parsed.operands);
    return error ? console_usage(argv[0], error) : console_fail(collect(&options));
}
