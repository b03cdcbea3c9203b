/* A source whose samples a test writes down, and a query over it. */
#pragma once

#include "base/file.h"
#include "query/query.h"
#include "support/check.h"

/* 2026-01-01T00:00:00Z, where a source starts. It lasts ten seconds. */
#define START_NS (1767225600 * NS_PER_SECOND)

#define WHOLE_TREE ((struct tree_limits){.max_nodes = SIZE_MAX})

struct memory_source {
    struct source source;
    struct catalog *catalog;
    VECTOR(struct sample) samples;
    VECTOR(struct mark) losses;
};

/* What is left out is zero, but for a weight and count of 1, and the thread "app" 10 in pid 10. */
struct made_sample {
    /* Root first: "main;libc.so!malloc;^inlined;read_[k]". A frame is in "app" unless it says. */
    const char *stack;
    uint64_t weight;
    stack_id stack_id; /* in place of `stack` */
    int64_t at_ns;     /* from START_NS */
    uint32_t count, pid, tid;
    const char *comm, *cgroup, *host;
    const char *label; /* "KEY=VALUE" */
    uint8_t event, state;
    bool no_thread;
};

/* `events` is a list such as "cpu,page-faults". Only "cpu" and "wall" are in nanoseconds. */
struct memory_source *memory_source_new(const char *events);
void memory_source_add(struct memory_source *source, struct made_sample made);
void memory_source_lose(struct memory_source *source, int64_t at_ns, uint64_t samples);
#define ADD(source, ...) memory_source_add(source, (struct made_sample){__VA_ARGS__})

static inline void memory_source_free(struct memory_source *source)
{
    source_close(&source->source);
}
DEFINE_AUTO(memory_source, memory_source_free);

/* `filter` may be NULL. */
struct query *query_over(struct source *source, const struct filter *filter);
struct query *query_with(struct source *source, struct query_options options);

/* "main;work 3|main 1|" for the samples that pass, in their order. The caller frees it. */
char *scanned_stacks(struct query *query);

#define assert_text(actual, expected)         \
    do {                                      \
        AUTO_FREE char *text_ = (actual);     \
        assert_string_equal(text_, expected); \
    } while (0)
