/* Every question that can be asked of a file, for the damage tests and the fuzz targets. */
#pragma once

#include "binary/binary.h"

/* Asks about addresses in [start, start + size). Aborts if an answer breaks its contract; returns
 * how many of them had a name. */
size_t exercise(struct binary *binary, uint64_t start, uint64_t size);
