/* Which samples a question is about. This is plain data, so that a source that can filter by
 * itself is handed it (struct sieve); matcher.h applies it to samples. */
#pragma once

#include "clock/face.h"
#include "profile/sample.h"
#include "query/moment.h"

typedef VECTOR(char *) text_list;
typedef VECTOR(uint32_t) number_list;

/* A sample must pass every test whose list is not empty, and passes one by fitting any entry.
 * The filter owns its strings. */
struct filter {
    int64_t since_ns; /* [since, until), by `clock` */
    int64_t until_ns;
    /* For source_align() and filter_settle(). Nothing else looks at these two. */
    struct clock_face clock;
    struct time_window window;
    char *event; /* NULL for the source's first */
    number_list pids;
    number_list tids;
    number_list states; /* enum thread_state */
    text_list comms;    /* whole thread names */
    text_list hosts;
    text_list labels;   /* "KEY=VALUE"; each distinct key is a test of its own */
    text_list cgroups;  /* with everything below them */
    text_list objects;  /* text within the path of the leaf's object */
    text_list match;    /* extended regular expressions, for the name of any frame */
    text_list exclude;  /* the same, but a sample that fits one fails */
    bool whole_objects; /* `objects` are whole names, as a table by object has them */
};

#define FILTER_NOTHING ((struct filter){.since_ns = INT64_MIN, .until_ns = INT64_MAX})

void filter_free(struct filter *filter);
