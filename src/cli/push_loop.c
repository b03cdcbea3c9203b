#include "cli/push_loop.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/file.h"
#include "daemon/privileges.h"
#include "fleet/pusher.h"
#include "fleet/pyroscope.h"
#include "fleet/upload.h"
#include "store/folder.h"

#define MAX_BACKOFF_NS (10 * MINUTE_NS)
/* By then the samples of a moment are in the store. */
#define SETTLING_NS (15 * NS_PER_SECOND)
/* It sleeps once it is this far ahead of its share. A server hangs up on a slow request. */
#define BURST_NS (10 * NS_PER_MS)
#define CURSOR_FORMAT "%020" PRId64 "\n"

struct loop {
    const struct push_request *request;
    const struct daemon_options *options;
    int64_t interval_ns;
    int control_fd;
    enum {
        RUNNING,
        FINISHING,
        ORPHANED
    } state;

    _Atomic int64_t *cpu_ns;
    int64_t start_cpu_ns;
    int64_t paid_ns; /* the monotonic time at which its share covers what it has spent */

    struct pusher *pusher;
    struct pyroscope_push pyroscope;
    int cursor_fd;
    int64_t started_ns; /* since the Unix epoch; no sample of this run is earlier */
    unsigned failures;  /* in a row */
};

static void loop_free(struct loop *loop)
{
    pusher_free(loop->pusher);
    http_client_free(loop->pyroscope.client);
    auto_close(&loop->cursor_fd);
}

/* Returns early if the daemon speaks or ends, and at once if it has. */
static void sleep_for(struct loop *loop, int64_t length_ns)
{
    struct timespec length = {length_ns / NS_PER_SECOND, length_ns % NS_PER_SECOND};
    char byte;

    if (loop->state == RUNNING &&
        ppoll(&(struct pollfd){loop->control_fd, POLLIN}, 1, &length, NULL) > 0)
        loop->state = read(loop->control_fd, &byte, 1) == 1 ? FINISHING : ORPHANED;
}

/* Tells the daemon what has been spent, and returns how far that is ahead of its share. */
static int64_t account(struct loop *loop)
{
    double share = PUSHING_SHARE * loop->options->budget;
    int64_t cpu_ns = process_cpu_ns() - loop->start_cpu_ns, now_ns = monotonic_now_ns();

    loop->paid_ns = MAX(loop->paid_ns, now_ns) + (int64_t)((cpu_ns - *loop->cpu_ns) / share);
    *loop->cpu_ns = cpu_ns;
    return MAX(loop->paid_ns - now_ns - (int64_t)(BURST_NS / share), 0);
}

static struct error *tick(void *context, enum activity activity, uint64_t done, uint64_t total)
{
    struct loop *loop = context;

    (void)done, (void)total;
    sleep_for(loop, activity == ACTIVITY_WAITING ? 0 : account(loop));
    return loop->state == ORPHANED ? error_with_code(error_new("the daemon has ended"), EINTR)
                                   : NULL;
}

static struct error *save_cursor(const struct loop *loop)
{
    AUTO_FREE char *text = xasprintf(CURSOR_FORMAT, loop->pyroscope.reached_ns);

    if (pwrite(loop->cursor_fd, text, strlen(text), 0) < 0)
        return error_from_errno("cannot note how far pushing has got");
    return NULL;
}

/* Before the privileges go. A first run starts from now, since Pyroscope refuses old profiles. */
static struct error *open_cursor(struct loop *loop)
{
    AUTO_FREE char *path = xasprintf("%s/" CURSOR_NAME, loop->options->store.folder);

    loop->cursor_fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0640);
    if (loop->cursor_fd < 0)
        return error_from_errno("cannot write %s", path);
    loop->pyroscope.reached_ns = file_read_number(path, loop->started_ns);
    return save_cursor(loop);
}

static struct error *push_to_pyroscope(struct loop *loop)
{
    struct pyroscope_push *push = &loop->pyroscope;
    int64_t until_ns = realtime_now_ns() - (loop->state == RUNNING ? SETTLING_NS : 0);
    AUTO(source) struct source *source = NULL;

    if (loop->state == RUNNING && loop->interval_ns >= MINUTE_NS)
        until_ns -= until_ns % MINUTE_NS;
    TRY(history_source_open_around(loop->options->store.folder, push->reached_ns, until_ns,
                                   &source));
    while (MAX(push->reached_ns, source->info.start_ns) < until_ns) {
        TRY(tick(loop, ACTIVITY_WRITING, 0, 0));

        AUTO(error) struct error *error = pyroscope_push_next(push, source, until_ns);
        if (error && error->code != EDOM)
            return TAKE(error);
        if (error)
            notify(loop->options->log, "%s", error->message);
        TRY(save_cursor(loop));
    }
    return NULL;
}

/* An outage is logged at its start, and then ever more seldom. */
static void push_once(struct loop *loop)
{
    const struct notifier *log = loop->options->log;
    bool holds_back = loop->state == RUNNING && loop->interval_ns >= MINUTE_NS;
    AUTO(error)
    struct error *error =
        loop->pusher ? pusher_push_store(loop->pusher, loop->options->store.folder, holds_back)
                     : push_to_pyroscope(loop);

    if (!error && loop->failures)
        notify(log, "pushing works again");
    loop->failures = error ? loop->failures + 1 : 0;
    if (error && loop->state != ORPHANED && __builtin_popcount(loop->failures) == 1)
        notify(log, "pushing failed, and the samples wait in the store: %s%s%s", error->message,
               error->hint ? "; " : "", error->hint ?: "");
    malloc_trim(0);
}

/* Hosts take turns, so that they come neither all on the minute nor all after an outage. */
static int64_t time_to_next_push(const struct loop *loop, uint64_t turn)
{
    int64_t interval_ns = loop->interval_ns;
    int64_t phase_ns = SETTLING_NS + (int64_t)(turn % (MINUTE_NS - SETTLING_NS));

    for (unsigned i = 1; i < loop->failures && 2 * interval_ns <= MAX_BACKOFF_NS; i++)
        interval_ns *= 2;
    if (interval_ns > loop->interval_ns)
        return interval_ns / 2 + (int64_t)(hash_word(turn, loop->failures) % (interval_ns / 2));
    return interval_ns - llabs(realtime_now_ns() - phase_ns) % interval_ns;
}

static struct error *prepare(struct loop *loop)
{
    const struct daemon_options *options = loop->options;
    const struct fleet_address *address = &loop->request->address;
    struct push_options push = {*address, DAEMON_INSERT_BYTES, {tick, loop}, options->log};

    prctl(PR_SET_NAME, "perch-push");
    loop->pyroscope = (struct pyroscope_push){NULL, address, push.monitor, options->log};
    if (address->service == SERVICE_PYROSCOPE)
        TRY(open_cursor(loop));
    TRY(become_reader(options->store.folder));
    TRY(address->service == SERVICE_PYROSCOPE
            ? http_client_new(address, push.monitor, &loop->pyroscope.client)
            : pusher_new(&push, &loop->pusher));
    notify(options->log, "pushing to %s/%s", address->server, address->name);
    loop->start_cpu_ns = process_cpu_ns();
    return NULL;
}

struct error *push_loop(const struct push_request *request, const struct daemon_options *options,
                        int control_fd, _Atomic int64_t *cpu_ns)
{
    SCOPED(loop_free)
    struct loop loop = {
        request,          options,         request->interval_ns ?: MINUTE_NS, control_fd,
        .cpu_ns = cpu_ns, .cursor_fd = -1, .started_ns = realtime_now_ns()};
    uint64_t turn = hash_word(getpid(), realtime_now_ns());
    char byte;

    /* Without a byte the daemon has failed to start, and says why itself. */
    if (TEMP_FAILURE_RETRY(read(control_fd, &byte, 1)) != 1)
        return NULL;
    TRY(prepare(&loop));
    /* At once, so that wrong credentials show while someone is watching. */
    if (loop.pusher)
        push_once(&loop);
    while (loop.state == RUNNING) {
        sleep_for(&loop, account(&loop));
        sleep_for(&loop, time_to_next_push(&loop, turn));
        if (loop.state == RUNNING)
            push_once(&loop);
    }
    if (loop.state == FINISHING)
        push_once(&loop);
    return NULL;
}
