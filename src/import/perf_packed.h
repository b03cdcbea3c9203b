/* The zstd stream that `perf record -z` cuts into records. */
#pragma once

#include "import/input.h"

bool perf_type_is_packed(uint32_t type);

/* The piece of the stream that a record of such a type holds. */
struct bytes perf_packed_piece(struct bytes record, bool swapped);

/* The pieces among `records`, joined. It takes that stream, and ends at any damage. */
struct input *perf_packed_stream(struct input *records, bool swapped);
