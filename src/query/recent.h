/* The last few seconds of a running capture: a sink on one thread, and a source on another. Neither
 * waits for the other's work, and memory is bounded however long it runs. */
#pragma once

#include "profile/source.h"

/* A window that would need more is cut short. The source may hold on to as much again. */
#define MAX_RECENT_BYTES (64 * MIB)

struct recent;

/* Takes `info` over, leaving it empty. The sink's ids point into `catalog`, which must outlive the
 * result. Times are monotonic. */
struct recent *recent_new(struct profile_info *info, const struct catalog *catalog,
                          int64_t window_ns, int64_t now_ns);
void recent_free(struct recent *recent);
DEFINE_AUTO(recent, recent_free);

/* For the writing thread. */
struct sink *recent_sink(struct recent *recent);
/* Moves the window on if it is time to, which is about ten times in its length. */
void recent_advance(struct recent *recent, int64_t now_ns);
/* Moves it on now, so that it has the last samples. */
void recent_finish(struct recent *recent, int64_t now_ns);

/* For the reading thread. The source, which is not to be closed, stays as it is until
 * recent_refresh(). Its samples are sums without times; its duration is that of the window. */
struct source *recent_source(struct recent *recent);
/* Returns whether the window had moved. */
bool recent_refresh(struct recent *recent);
