/* perch serve: the web view of any source. */
#include <errno.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/filter_flags.h"
#include "cli/reading.h"
#include "cli/sampler_process.h"
#include "cli/server_flags.h"
#include "export/json.h"
#include "web/server.h"

static const struct flag flags[] = {
    {FLAG_LONG_ONLY, "json", NULL, "print the address and its token as JSON"},
    {0},
};

static const struct server_limits limits = {
    .workers = 4,
    .worker = {.memory_bytes = 4 * GIB, .answer_bytes = 512 * MIB, .time_ns = 120 * NS_PER_SECOND},
    .request_ns = 10 * NS_PER_SECOND,
    .send_ns = 300 * NS_PER_SECOND,
};

/* Runs in a worker, so what it changes lasts for one request. */
static struct error *open_source(void *context, struct time_range range, struct source **out)
{
    struct reading *reading = context;

    reading->filter.since_ns = range.since_ns;
    reading->filter.until_ns = range.until_ns;
    if (!reading->source)
        TRY(reading_open(reading));
    *out = reading->source;
    return NULL;
}

static void name_sources(const struct reading *reading, struct buffer *out)
{
    vector_for_each (path, &reading->inputs)
        buffer_printf(out, "%s%s", out->size ? ", " : "", *path);
}

static struct error *listen_somewhere(struct listening *listening, const struct notifier *notifier,
                                      int *out_fd)
{
    struct error *error = listening_open(listening, notifier, out_fd);

    if (!error || error->code != EADDRINUSE || listening->has_address)
        return error;
    error_free(error);
    listening->access.address.v4.sin_port = 0;
    return listening_open(listening, notifier, out_fd);
}

static void print_address(const struct access *access, bool json)
{
    AUTO_FREE char *url = xasprintf("http://%s/?token=%s", address_for_url(&access->address).text,
                                    access->token.text);

    if (json)
        json_print(json_pack("{ssss}", "url", url, "token", access->token.text), stdout);
    else
        puts(url);
    fflush(stdout);
}

static struct error *serve(const struct web_site *site, struct listening *listening, bool json,
                           const struct notifier *notifier)
{
    struct access *access = &listening->access;
    AUTO_CLOSE int signal_fd = -1;
    AUTO(server) struct server *server = NULL;
    int listener;

    TRY(secret_make(&access->token));
    TRY(prepare_sampler_process((const int[]){SIGINT, SIGTERM, 0}, &signal_fd));
    TRY(listen_somewhere(listening, notifier, &listener));
    TRY(server_new(&(struct server_options){site, access, limits}, listener, &server));
    notify(notifier, "serving %s until Ctrl-C; whoever has this address can read it", site->name);
    print_address(access, json);
    return server_run(server, signal_fd);
}

static struct error *run(struct reading *reading, struct listening *listening, bool json)
{
    SCOPED(buffer_free) struct buffer name = {0};

    /* What is wrong with the sources is said here, and not in a browser. */
    TRY(reading_open(reading));
    reading_pause(reading);
    /* An import is read once, and may have come from a pipe. The others may be growing. */
    if (!reading->imported.count)
        reading_close(reading);
    name_sources(reading, &name);

    struct filter scope = reading->filter; /* a shallow copy, whose times stay as they are */
    struct web_site site = {
        .name = buffer_text(&name),
        .is_store = reading->has_store,
        .open = open_source,
        .context = reading,
        .query = {.filter = &scope,
                  .no_inline = reading->no_inline,
                  .sources = SOURCES_OF_DEBUG_INFO,
                  .search = reading_search(reading)},
    };
    return serve(&site, listening, json, &reading->notifier);
}

int serve_main(int argc, char **argv)
{
    SCOPED(reading_free) struct reading reading = READING_NEW;
    SCOPED(listening_free) struct listening listening = {ACCESS_NEW};
    bool json = false;
    struct command_line line = {
        .usage = "[--listen ADDR] [FLAGS]",
        .description =
            "Shows a profile in a browser: a timeline, flame graphs, source and struct layouts.\n"
            "It prints an address with a token in it, and listens on 127.0.0.1:7373, or on any\n"
            "free port if that is taken. With filters, it shows only what passes them.\n",
        .examples = "  perch serve\n"
                    "  perch serve -i /var/lib/perch --cgroup system.slice\n"
                    "  ssh -t -L 7373:localhost:7373 db1 perch serve    from another machine\n",
        .groups = {server_flags(&listening),
                   {"Output", flags, flag_set_true, &json},
                   source_flags(&reading),
                   filter_flags(&reading.filter)},
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;
    return reading_finish(&reading, run(&reading, &listening, json));
}
