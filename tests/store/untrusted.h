/* Gives any bytes to a decoder, and aborts if it accepts something that breaks its promises. The
 * property tests and the fuzz targets share these. Each returns whether the bytes were accepted. */
#pragma once

#include "base/cursor.h"

bool try_dictionary(struct bytes body);
/* As a chunk that spans times 0 to 2^40, among 1,000 stacks, 10 tasks and 3 events. */
bool try_samples(struct bytes body);
bool try_totals(struct bytes body);
bool try_summary(struct bytes body);
bool try_marks(struct bytes body);
