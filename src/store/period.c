#include "store/period.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/affix.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"
#define LATE_NAMES_SUFFIX ".jit"
/* Leaves room to count on. */
#define MAX_NUMBER (UINT64_MAX / 2)

static const char *const tier_names[TIER_COUNT] = {".samples.", ".minutes.", ".hours."};

struct period_name period_name(const struct period *period)
{
    struct period_name name;
    time_t seconds = period->start_ns / NS_PER_SECOND;
    struct tm utc;
    char start[24];

    if (period->open) {
        snprintf(name.text, sizeof(name.text), "%08" PRIu64 ".open.perch", period->first);
        return name;
    }
    strftime(start, sizeof(start), TIME_FORMAT, gmtime_r(&seconds, &utc));
    snprintf(name.text, sizeof(name.text), "%08" PRIu64 "-%08" PRIu64 "%s%s+%" PRId64 "s%s.perch",
             period->first, period->last, tier_names[period->tier], start,
             (period->end_ns - period->start_ns) / NS_PER_SECOND,
             period->late_names ? LATE_NAMES_SUFFIX : "");
    return name;
}

static bool parse_span(const char *text, struct period *period)
{
    const uint64_t max_seconds = MAX_PERIOD_TIME_NS / NS_PER_SECOND;
    struct tm utc = {0};
    const char *rest = strptime(text, TIME_FORMAT "+", &utc);

    if (!rest)
        return false;

    uint64_t start = timegm(&utc), length = strtoull(rest, NULL, 10);
    if (start > max_seconds || length > max_seconds - start)
        return false;
    period->start_ns = (int64_t)start * NS_PER_SECOND;
    period->end_ns = (int64_t)(start + length) * NS_PER_SECOND;
    period->late_names = strstr(rest, LATE_NAMES_SUFFIX);
    return true;
}

/* This reads loosely, and then checks by writing the name again. */
bool period_parse(const char *name, struct period *out)
{
    char *rest;
    struct period period = {.first = strtoull(name, &rest, 10)};

    period.open = *rest != '-';
    period.last = period.open ? period.first : strtoull(rest + 1, &rest, 10);
    if (!period.open) {
        while (!starts_with(rest, tier_names[period.tier]))
            if (++period.tier == TIER_COUNT)
                return false;
        if (!parse_span(rest + strlen(tier_names[period.tier]), &period))
            return false;
    }
    *out = period;
    return period.first <= period.last && period.last <= MAX_NUMBER &&
           strcmp(period_name(&period).text, name) == 0;
}

static int64_t whole_second(int64_t time_ns)
{
    time_ns = MIN(MAX(time_ns, 0), MAX_PERIOD_TIME_NS - NS_PER_SECOND);
    return time_ns - time_ns % NS_PER_SECOND;
}

void period_set_span(struct period *period, int64_t first_ns, int64_t last_ns)
{
    period->start_ns = whole_second(first_ns);
    period->end_ns = whole_second(MAX(first_ns, last_ns)) + NS_PER_SECOND;
}

int64_t tier_interval_ns(enum tier tier)
{
    return tier == TIER_HOURS ? HOUR_NS : tier == TIER_MINUTES ? MINUTE_NS : 0;
}

static int compare_periods(const void *left, const void *right)
{
    const struct period *a = left, *b = right;

    return COMPARE(a->first, b->first)
               ?: COMPARE(b->last, a->last)
                      ?: COMPARE(b->tier, a->tier) ?: COMPARE(a->open, b->open);
}

void periods_sort(struct periods *periods)
{
    vector_sort(periods, compare_periods);
}

void periods_free(struct periods *periods)
{
    vector_free(periods);
}

size_t periods_skip(const struct periods *periods, size_t index)
{
    size_t next = index + 1;

    while (next < periods->count && periods->items[next].first <= periods->items[index].last)
        next++;
    return next;
}

bool periods_has_detail(const struct periods *periods, size_t index)
{
    const struct period *whole = &periods->items[index];
    size_t end = periods_skip(periods, index);
    uint64_t wanted = whole->first;

    /* Stepping into a damaged file's range lets its own finer files stand in for it. */
    for (const struct period *part = whole + 1; part < periods->items + end; part++)
        if (part->first == wanted && !part->damaged && part->tier < whole->tier)
            wanted = part->last + 1;
    return wanted == whole->last + 1;
}
