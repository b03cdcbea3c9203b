#include "query/moment.h"

#include <string.h>

#include "base/parse.h"
#include "clock/face.h"

static bool parse_seconds(const char *text, int64_t *out_ns)
{
    const char *digits = text + strspn(text, " ");
    bool is_negative = *digits == '-';

    digits += is_negative;
    if (digits[strspn(digits, "0123456789. ")] || !succeeded(parse_duration(digits, out_ns)))
        return false;
    *out_ns = is_negative ? -*out_ns : *out_ns;
    return true;
}

/* Of the times with a colon, only those without a day move with the present. A day and a half is
 * past the next one and short of the one after, even when the clocks change. */
static int64_t next_time_of_day(const char *text, int64_t latest_ns)
{
    int64_t next_ns;

    if (!strchr(text, ':') || latest_ns > INT64_MAX - 2 * DAY_NS ||
        !succeeded(parse_time(text, latest_ns + DAY_NS * 3 / 2, &next_ns)))
        return 0;
    return next_ns > latest_ns ? next_ns : 0;
}

/* Nobody means a billion seconds ago. From 2001 to 2262, the size of a Unix time tells its unit. */
static void read_as_unix_time(struct moment *moment)
{
    const int64_t billion = 1000000000;
    int64_t time = moment->number;

    while (moment->is_reading && time >= billion && time <= INT64_MAX / 1000)
        time *= 1000;
    if (time >= billion * NS_PER_SECOND) {
        moment->is_date = true;
        moment->date_ns = time;
    }
}

struct error *moment_parse(const char *text, int64_t now_ns, struct moment *out)
{
    struct moment moment = {0};
    AUTO(error) struct error *error = parse_time(text, now_ns, &moment.date_ns);

    moment.is_date = !error;
    moment.next_ns = moment.is_date ? next_time_of_day(text, moment.date_ns) : 0;
    moment.is_reading = succeeded(clock_parse_value(text, (uint64_t *)&moment.number));
    moment.is_seconds = !moment.is_reading && parse_seconds(text, &moment.number);
    if (moment.is_reading || moment.is_seconds)
        read_as_unix_time(&moment);
    *out = moment;
    return moment_is_set(moment) ? NULL : TAKE(error);
}

static void run_forwards(struct time_window *window)
{
    if (window->until.next_ns && time_window_is_backwards(*window, false))
        window->until.date_ns = window->until.next_ns;
}

struct error *time_window_set(struct time_window *window, struct moment *edge, const char *text,
                              int64_t now_ns)
{
    if (moment_is_set(*edge))
        return error_new("only one time can be given");
    TRY(moment_parse(text, now_ns, edge));
    run_forwards(window);
    if (time_window_is_backwards(*window, false))
        return error_with_hint(error_new("the window ends before it starts"),
                               "a duration means that long ago, so the start takes the larger one");
    return NULL;
}

struct error *time_window_parse(const char *text, int64_t now_ns, struct time_window *out)
{
    const char *dots = strstr(text, "..");

    if (!dots)
        return error_with_hint(error_new("'%s' is not SINCE..UNTIL", text),
                               "write two times, as in 2h..1h or 03:00..03:30");

    AUTO_FREE char *since = xstrndup(text, dots - text);
    *out = (struct time_window){0};
    if (*since)
        TRY(moment_parse(since, now_ns, &out->since));
    if (dots[2])
        TRY(moment_parse(dots + 2, now_ns, &out->until));
    run_forwards(out);
    if (time_window_is_backwards(*out, true))
        return error_with_hint(error_new("'%s' does not end after it starts", text),
                               "a duration means that long ago, so the larger one comes first");
    return NULL;
}

bool moment_is_only_date(struct moment moment)
{
    return moment.is_date && !moment.is_reading && !moment.is_seconds;
}

bool time_window_is_backwards(struct time_window window, bool or_equal)
{
    return moment_is_only_date(window.since) && moment_is_only_date(window.until) &&
           COMPARE(window.since.date_ns, window.until.date_ns) + or_equal > 0;
}

int64_t moment_date(struct moment moment, int64_t open_ns)
{
    return moment.is_date ? moment.date_ns : moment_is_set(moment) ? moment.number : open_ns;
}
