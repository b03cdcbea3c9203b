/* A running capture: it drains the engine, names each sample, and hands it to a sink.
 *
 *     capture_open(), capture_start(), capture_step() until it is time to end, capture_stop()
 *
 * It has no thread of its own, so the caller must come back to capture_step() promptly. */
#pragma once

#include "capture/engine.h"
#include "profile/info.h"

/* How often the sink is flushed, and so the most that a killed recorder loses. */
#define CAPTURE_FLUSH_INTERVAL_NS (2 * NS_PER_SECOND)

struct capture;

/* `catalog`, which the capture clears whenever it grows large, and `notifier` must outlive it. */
MUST_CHECK struct error *capture_open(const struct engine_options *options,
                                      const struct target *target, struct catalog *catalog,
                                      const struct notifier *notifier, struct capture **out);
void capture_free(struct capture *capture);
DEFINE_AUTO(capture, capture_free);

/* Fills in the engine, the host, the events and what the profile will lack. */
void capture_describe(const struct capture *capture, struct profile_info *info);

/* `sink` must last until capture_stop(). After an error from it, the capture can only be freed. */
MUST_CHECK struct error *capture_start(struct capture *capture, struct sink *sink);

/* Sleeps until there is work, `wake_fd` is readable or the monotonic deadline has come, and then
 * does the work there is. */
MUST_CHECK struct error *capture_step(struct capture *capture, int wake_fd, int64_t deadline_ns);

/* Whether the target was processes, and they have all exited. */
bool capture_is_deserted(const struct capture *capture);

/* Stops sampling, hands over what is left, and flushes the sink. */
MUST_CHECK struct error *capture_stop(struct capture *capture);
