/* Writing a jitdump, as Linux's tools/perf/Documentation/jitdump-specification.txt lays it out. */
#pragma once

#include "base/buffer.h"

static inline void jitdump_header(struct buffer *dump, uint64_t flags)
{
    buffer_append(dump, (uint32_t[]){0x4a695444, 1, 40, 62, 0, 1}, 24);
    buffer_append(dump, (uint64_t[]){0, flags}, 16);
}

static inline void jitdump_record(struct buffer *dump, uint32_t type, size_t size, int64_t time_ns)
{
    buffer_append(dump, (uint32_t[]){type, 16 + size}, 8);
    buffer_append(dump, &time_ns, 8);
}

static inline void jitdump_load(struct buffer *dump, int64_t time_ns, uint64_t start, uint64_t size,
                                const char *name)
{
    jitdump_record(dump, 0, 40 + strlen(name) + 1 + size, time_ns);
    buffer_append(dump, (uint64_t[]){1, start, start, size, 0}, 40);
    buffer_append(dump, name, strlen(name) + 1);
    memset(buffer_reserve(dump, size), 0xcc, size);
    dump->size += size;
}

static inline void jitdump_move(struct buffer *dump, int64_t time_ns, uint64_t from, uint64_t to,
                                uint64_t size)
{
    jitdump_record(dump, 1, 48, time_ns);
    buffer_append(dump, (uint64_t[]){1, to, from, to, size, 0}, 48);
}
