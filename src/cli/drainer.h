/* A thread that drains a capture, and a command's output, so that neither waits for the screen. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "capture/capture.h"
#include "query/recent.h"

/* Set the first three fields and zero the rest. All but `has_ended` are the thread's until
 * drainer_stop(). */
struct drainer {
    struct capture *capture; /* started, with the sink of `recent` */
    struct recent *recent;
    int output_fd; /* a pipe that does not block, or -1 */

    struct buffer output; /* the last of what came from it; the caller frees it */
    bool output_was_cut;
    atomic_bool has_ended; /* the target is gone, or the capture failed */

    pthread_t thread;
    atomic_bool must_stop;
    struct error *failure;
};

MUST_CHECK struct error *drainer_start(struct drainer *drainer);

/* Stops the capture, and returns its error if it had one. */
MUST_CHECK struct error *drainer_stop(struct drainer *drainer);

/* Reads what is waiting in the pipe. Sets `output_fd` to -1 at its end, without closing it. */
void drainer_read_output(struct drainer *drainer);
