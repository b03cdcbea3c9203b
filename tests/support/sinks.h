/* For a scan whose samples do not matter. */
#pragma once

#include "profile/sink.h"

#define DISCARDING_SINK (&(struct sink){.add = discard_samples})

static inline struct error *discard_samples(struct sink *sink, const struct sample *samples,
                                            size_t count)
{
    (void)sink, (void)samples, (void)count;
    return NULL;
}
