/* Finds the command, runs it, and checks that its output arrived. */
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "query/spelling.h"

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
};

static int help_main(int argc, char **argv);

static const struct command commands[] = {
    {"record", record_main, "sample a command, processes, a cgroup or the whole machine"},
    {"daemon", daemon_main, "keep sampling this machine, within a CPU budget"},
    {"report", report_main, "show where the time went, as a table or a call tree"},
    {"serve", serve_main, "show it in a browser: a timeline, flame graphs and source"},
    {"annotate", annotate_main, "show the hot lines and instructions of a function"},
    {"diff", diff_main, "show what changed between two profiles, beyond noise"},
    {"layout", layout_main, "show hot struct fields, and reorder them for the cache"},
    {"info", info_main, "describe a recording"},
    {"export", export_main, "write the samples in a format for other programs"},
    {"push", push_main, "send samples to ClickHouse, to ask about many hosts at once"},
    {"extract", extract_main, "write one object's samples by address, in BCPI's format"},
    {"top", top_main, "watch where the time is going, live"},
    {"snapshot", snapshot_main, "save a process's registers and memory, now or on a trigger"},
    {"collect", collect_main, "receive snapshots from other machines"},
    {"clock", clock_main, "convert times between the wall clock, the TSC and a guest's"},
    {"events", events_main, "list what can be sampled on this machine"},
    {"doctor", doctor_main, "check what works on this machine, and how to fix the rest"},
    {"help", help_main, "show a command's flags and examples"},
};

static void print_overview(FILE *stream)
{
    fputs("Usage: perch COMMAND [FLAGS]\n\n"
          "Perch shows where programs spend their time, as they were shipped.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nExit status:\n"
          "  0 done, 1 failed, 2 wrong usage, 3 over the limit of 'diff --fail-over'.\n"
          "  A command's own is passed on: 125 if Perch failed, 126 and 127 as in a shell.\n"
          "\nEnvironment:\n"
          "  DEBUGINFOD_URLS   servers to fetch debug files from\n"
          "  NO_COLOR          print no colour\n"
          "  PERCH_TOKEN       the secret that 'snapshot --to' and 'collect' share\n"
          "  CLICKHOUSE_USER, CLICKHOUSE_PASSWORD, PYROSCOPE_USER, PYROSCOPE_PASSWORD\n"
          "\nExamples:\n"
          "  perch record -- python3 job.py   profile a command into profile.perch\n"
          "  perch report                     see where its time went\n"
          "  perch help report                see what else a report can show\n"
          "  perch --version\n",
          stream);
}

static struct error *unknown_command(const char *name)
{
    struct error *error = error_new("unknown %s '%s'", *name == '-' ? "flag" : "command", name);
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        suggestion_offer(&suggestion, commands[i].name);
    if (suggestion.best)
        return error_with_hint(error, "did you mean 'perch %s'?", suggestion.best);
    return error_with_hint(error, "'perch --help' lists the commands");
}

static int run_command(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
    return console_usage("help", unknown_command(argv[0]));
}

static bool is_help_flag(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int help_main(int argc, char **argv)
{
    if (argc > 1 && !is_help_flag(argv[1]))
        return run_command(2, (char *[]){argv[1], "--help", NULL});
    print_overview(stdout);
    return EXIT_DONE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 1) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (is_help_flag(argv[0]))
        return help_main(argc, argv);
    if (strcmp(argv[0], "--version") == 0) {
        puts("perch " PERCH_VERSION);
        return EXIT_DONE;
    }
    return run_command(argc, argv);
}

/* A reader that has seen enough, such as `head`, is no failure. */
static struct error *check_output(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return NULL;
    return error_with_hint(error_from_errno("cannot write to standard output"),
                           "check where it is redirected to");
}

int main(int argc, char **argv)
{
    /* Names are taken to be UTF-8 whatever the user's locale, for widths and for --match. */
    setlocale(LC_CTYPE, "C.UTF-8");

    const char *program = argc > 0 ? path_base_name(argv[0]) : "";
    int status = strcmp(program, "bcpid") == 0       ? bcpid_main(argc, argv)
                 : strcmp(program, "bcpiquery") == 0 ? bcpiquery_main(argc, argv)
                                                     : dispatch(argc - 1, argv + 1);
    return status == EXIT_DONE ? console_fail(check_output()) : status;
}
