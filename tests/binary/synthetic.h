/* Files made by hand, for what no installed toolchain writes. */
#pragma once

#include "base/buffer.h"
#include "binary/binary.h"

/* An ELF file of one section. */
struct binary *binary_with_section(const char *name, uint64_t flags, struct bytes contents);

#define SYNTHETIC_GO_TEXT 0x401000

/* The .gopclntab of Go 1.`minor` for one function, "main.only". It has 32 bytes of code and 32 of
 * padding; after 4 bytes its frame grows to 24, and its line in "/src/only.go" from 10 to 12. */
struct buffer synthetic_go_table(int minor);
