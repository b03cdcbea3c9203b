/* perch snapshot */
#include <poll.h>
#include <sys/signalfd.h>

#include "base/parse.h"
#include "capture/command.h"
#include "capture/target.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/sampler_process.h"
#include "cli/signal_relay.h"
#include "cli/snapshot_flags.h"
#include "snapshot/folder.h"
#include "snapshot/sender.h"
#include "snapshot/session.h"
#include "terminal/human.h"

#define STEP_MS 100

enum {
    FLAG_ON = FLAG_LONG_ONLY,
    FLAG_COUNT,
    FLAG_TO,
    FLAG_NO_CLONE
};

struct snapshot_options {
    struct snapshot_flags files;
    uint64_t pid;
    trigger_list triggers;
    uint64_t count;
    struct endpoint collector;
    bool forbids_clone;
    char *token;
};

struct run {
    struct command command; /* zeroed if there is none */
    struct session *session;
    int signal_fd;
    struct signal_relay relay;
    bool was_interrupted;
    bool is_asked_to_suspend;
    bool has_failed;
    struct progress progress;
    struct notifier notifier;
};

static const struct flag own_flags[] = {
    {'p', "pid", "PID", "the process"},
    {FLAG_ON, "on", "TRIGGER",
     "wait for one of these; may be given again:\n"
     "  7                perch_trigger(7)\n"
     "  any              perch_trigger() with any number\n"
     "  call:FUNC[:NTH]  the first or NTH call of FUNC\n"
     "  signal:NAME      a signal, before it is delivered"},
    {FLAG_COUNT, "count", "N",
     "stop after N snapshots; a call then fires at every\nNTH call, and not just once"},
    {FLAG_TO, "to", "ADDR", "send to 'perch collect', and use its triggers"},
    {FLAG_NO_CLONE, "no-clone", NULL, "keep the process stopped for the whole copy"},
    {0},
};

static void options_free(struct snapshot_options *options)
{
    triggers_free(&options->triggers);
    endpoint_free(&options->collector);
    free(options->token);
}

static struct error *apply_flag(void *context, int id, const char *value)
{
    struct snapshot_options *options = context;

    switch (id) {
    case 'p':
        if (options->pid)
            return error_new("a snapshot is of one process");
        return parse_number(value, 1, INT32_MAX, &options->pid);
    case FLAG_ON:
        return triggers_add(&options->triggers, value);
    case FLAG_COUNT:
        return parse_number(value, 1, UINT32_MAX, &options->count);
    case FLAG_TO:
        endpoint_free(&options->collector);
        return endpoint_parse(value, &options->collector);
    default:
        options->forbids_clone = true;
        return NULL;
    }
}

static struct error *finish_options(struct snapshot_options *options, bool has_command)
{
    if (has_command == (options->pid != 0))
        return error_with_hint(
            error_new(has_command ? "there is both a process and a command" : "there is no target"),
            "give either -p PID or -- COMMAND");
    if (!options->collector.text) {
        bool has_now = triggers_find(&options->triggers, TRIGGER_NOW);

        if (options->count > 1 && options->triggers.count == (has_now ? 1 : 0))
            return error_with_hint(error_new("--count needs something to wait for"),
                                   "add --on TRIGGER");
        if (options->files.token_file)
            return error_with_hint(error_new("--token-file is for sending to a collector"),
                                   "add --to ADDR");
        return NULL;
    }
    if (options->files.directory)
        return error_with_hint(error_new("with --to, the collector chooses the folder"),
                               "give -o to 'perch collect' instead");
    TRY(snapshot_token(&options->files, &options->token));
    if (!options->collector.path && !options->token)
        return error_with_hint(error_new("sending over TCP needs a token"),
                               "give both ends the same PERCH_TOKEN or --token-file");
    return NULL;
}

/* A thread's id stands for its process. */
static struct error *find_process(struct snapshot_options *options)
{
    struct thread_status status;

    if (!procfs_status(options->pid, &status))
        return no_such_process(options->pid);
    if (status.pid == (uint32_t)getpid())
        return error_with_hint(error_new("process %u is this perch", status.pid),
                               "give the id of another process");
    options->pid = status.pid;
    return NULL;
}

static struct error *open_sink(struct snapshot_options *options, bool has_command,
                               made_folders *made, struct snapshot_sink **out)
{
    SCOPED(triggers_free) trigger_list theirs = {0};
    const char *directory = options->files.directory ?: DEFAULT_SNAPSHOT_FOLDER;

    if (!options->collector.text) {
        TRY(folder_sink_prepare(directory, made));
        *out = folder_sink_new(directory);
        return options->triggers.count ? NULL : triggers_add(&options->triggers, "now");
    }

    TRY(sender_open(&options->collector, options->token, &theirs, out));
    if (theirs.count) {
        if (options->triggers.count)
            console_say("the collector's triggers apply, not those of --on");
        triggers_free(&options->triggers);
        options->triggers = theirs;
        theirs = (trigger_list){0};
    }
    if (options->triggers.count)
        return NULL;
    return triggers_add(&options->triggers,
                        has_command || process_has_trigger_call(options->pid) ? "any" : "now");
}

static void handle_signals(struct run *run)
{
    struct signalfd_siginfo signal;

    while (read(run->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGTTIN ||
            signal.ssi_signo == SIGTTOU) {
            run->is_asked_to_suspend = true;
        } else if (signal.ssi_signo != SIGCHLD) {
            run->was_interrupted = true;
            signal_relay_note(&run->relay, &signal);
        }
    }
    signal_relay_pass_on(&run->relay, run->command.pid);
}

/* While a tracer is suspended, its target hangs at its next signal. So Ctrl-Z takes effect only
 * once it has stopped a command too, or when nothing is traced. */
static void suspend_if_safe(struct run *run, const struct session_status *status)
{
    if (!run->is_asked_to_suspend)
        return;
    if (!run->command.name) {
        notify(&run->notifier, "suspending perch would hold up the process; Ctrl-C stops it");
        run->is_asked_to_suspend = false;
    } else if (status->is_job_stopped || status->is_done || status->has_ended) {
        run->is_asked_to_suspend = false;
        raise(SIGSTOP);
    }
}

static void note_failure(struct run *run, struct error *error)
{
    if (!error)
        return;
    progress_clear(&run->progress);
    console_fail(error);
    run->has_failed = true;
}

/* A command is never cut short on our account, and is waited for. */
static struct session_status step_until_done(struct run *run)
{
    for (;;) {
        note_failure(run, session_step(run->session));

        struct session_status status = session_status(run->session);
        if (status.has_ended && run->command.pid) {
            run->command.pid = 0;
            run->command.status = status.exit_status;
        }
        if (status.is_done && !run->command.pid)
            return status;
        suspend_if_safe(run, &status);
        if (status.is_copying && !run->command.pid)
            progress_show(&run->progress, "copying: %s; Ctrl-C to stop",
                          human_size(status.copied_bytes).text);

        poll(&(struct pollfd){run->signal_fd, POLLIN}, 1, STEP_MS);
        run->was_interrupted = false;
        handle_signals(run);
        if (run->was_interrupted && !run->command.pid)
            session_stop(run->session);
    }
}

static void announce_wait(const struct snapshot_options *options)
{
    SCOPED(buffer_free) struct buffer list = {0};

    vector_for_each (trigger, &options->triggers)
        if (trigger->kind != TRIGGER_NOW)
            buffer_printf(&list, "%s%s", list.size ? ", " : "", trigger->text);
    if (list.size)
        console_say("armed in process %u: %s; Ctrl-C to stop", (unsigned)options->pid,
                    buffer_text(&list));
}

static struct error *explain_no_snapshot(const struct run *run,
                                         const struct snapshot_options *options,
                                         const struct session_status *status)
{
    AUTO_FREE char *target = run->command.name ? xstrdup(run->command.name)
                                               : xasprintf("process %u", (unsigned)options->pid);
    bool wanted_number = triggers_find(&options->triggers, TRIGGER_NUMBER) ||
                         triggers_find(&options->triggers, TRIGGER_ANY);

    if (status->missing_function)
        return error_with_hint(
            error_new("no snapshot: %s had no function %s", target, status->missing_function),
            "check the name; if the program is stripped, install its debug package");
    if (!run->command.name && !run->was_interrupted)
        return error_with_hint(error_new("no snapshot: %s ended first", target),
                               "to be there from its start, run it with -- COMMAND");
    if (wanted_number && !status->has_library)
        console_say("no snapshot: %s had no perch_trigger(); its children are not followed",
                    target);
    else
        console_say("no snapshot: no trigger fired in %s", target);
    return NULL;
}

static struct error *take_snapshots(struct run *run, struct snapshot_options *options)
{
    const int signals[] = {SIGINT,  SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2,
                           SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU, hangup_unless_ignored(),
                           0};
    bool has_command = run->command.name;
    SCOPED(made_folders_tidy) made_folders made = {0};
    AUTO(snapshot_sink) struct snapshot_sink *sink = NULL;
    AUTO(session) struct session *session = NULL;

    TRY(find_process(options));
    TRY(open_sink(options, has_command, &made, &sink));
    TRY(prepare_sampler_process(signals, &run->signal_fd));

    struct session_options settings = {
        options->pid,           has_command, &options->triggers, options->count,
        options->forbids_clone, sink,        &run->notifier,     snapshot_reporter(&run->progress),
    };
    TRY(session_open(&settings, &session));
    if (has_command)
        TRY(command_release(&run->command, &(struct buffer){0}));
    else
        announce_wait(options);

    run->session = session;
    struct session_status status = step_until_done(run);
    progress_clear(&run->progress);
    return status.taken || run->has_failed ? NULL : explain_no_snapshot(run, options, &status);
}

static int run_command(struct run *run, struct snapshot_options *options, char *const *command)
{
    if (console_fail(command_prepare(command, &run->command)) != EXIT_DONE)
        return EXIT_PERCH_FAILED;
    options->pid = run->command.pid;
    note_failure(run, take_snapshots(run, options));
    command_abandon(&run->command);
    return run->has_failed && !run->command.could_not_exec ? EXIT_PERCH_FAILED
                                                           : run->command.status;
}

int snapshot_main(int argc, char **argv)
{
    SCOPED(options_free) struct snapshot_options options = {0};
    struct command_line line = {
        .usage = "[FLAGS] (-p PID | -- COMMAND...)",
        .description =
            "Saves every register and all the memory of a process, now or when a trigger\n"
            "fires, as a core file that gdb opens. The process is paused only briefly.\n",
        .examples = "  perch snapshot -p 4121\n"
                    "  perch snapshot --on signal:SEGV -- ./server\n"
                    "  perch snapshot --on call:malloc:1000 -p 4121\n"
                    "  perch snapshot --on 3 --on 7 --count 2 -o before-and-after -- ./job\n"
                    "  perch snapshot --to /run/perch.sock -p 4121\n",
        .groups = {{"Flags", own_flags, apply_flag, &options}, snapshot_flag_group(&options.files)},
        .runs_command = true,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = finish_options(&options, parsed.operand_count > 0);
    if (error)
        return console_usage(argv[0], error);

    struct run run = {.progress = progress_start(stderr)};
    run.notifier = console_notifier(&run.progress);
    if (parsed.operand_count > 0)
        return run_command(&run, &options, parsed.operands);
    note_failure(&run, take_snapshots(&run, &options));
    return run.has_failed ? EXIT_FAILED : EXIT_DONE;
}
