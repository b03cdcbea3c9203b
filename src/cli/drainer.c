#include "cli/drainer.h"

#include <errno.h>
#include <signal.h>

#define KEPT_OUTPUT_BYTES (64 * KIB)

void drainer_read_output(struct drainer *drainer)
{
    struct buffer *output = &drainer->output;

    if (drainer->output_fd < 0)
        return;

    ssize_t size =
        read(drainer->output_fd, buffer_reserve(output, KEPT_OUTPUT_BYTES), KEPT_OUTPUT_BYTES);
    if (size == 0)
        drainer->output_fd = -1;
    output->size += MAX(size, 0);
    if (output->size >= 2 * KEPT_OUTPUT_BYTES) {
        memmove(output->data, output->data + output->size - KEPT_OUTPUT_BYTES, KEPT_OUTPUT_BYTES);
        output->size = KEPT_OUTPUT_BYTES;
        drainer->output_was_cut = true;
    }
}

static struct error *drain(struct drainer *drainer)
{
    while (!drainer->must_stop && !capture_is_deserted(drainer->capture)) {
        TRY(capture_step(drainer->capture, drainer->output_fd, INT64_MAX));
        drainer_read_output(drainer);
        recent_advance(drainer->recent, monotonic_now_ns());
    }
    return capture_stop(drainer->capture);
}

static void *run(void *context)
{
    struct drainer *drainer = context;

    drainer->failure = drain(drainer);
    recent_finish(drainer->recent, monotonic_now_ns());
    drainer->has_ended = true;
    return NULL;
}

struct error *drainer_start(struct drainer *drainer)
{
    sigset_t for_screen, before;

    /* ncurses handles these, and must do so on its own thread. */
    sigemptyset(&for_screen);
    sigaddset(&for_screen, SIGWINCH);
    sigaddset(&for_screen, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &for_screen, &before);
    int code = pthread_create(&drainer->thread, NULL, run, drainer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return code ? error_from_errno("cannot start a thread") : NULL;
}

struct error *drainer_stop(struct drainer *drainer)
{
    drainer->must_stop = true;
    pthread_join(drainer->thread, NULL);
    return TAKE(drainer->failure);
}
