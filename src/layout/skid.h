/* Undoing skid: an interrupt is taken once the instruction that stalled has finished, so a sample
 * shows the one that was to run next. */
#pragma once

#include "layout/verdict.h"

/* The operation to blame for a sample at `sampled`, and the verdict on it. If that cannot be told,
 * it is `sampled`, and the verdict says why. */
uint32_t undo_skid(const struct inference *inference, uint32_t sampled, struct verdict *out);
