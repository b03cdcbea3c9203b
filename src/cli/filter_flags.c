#include "cli/filter_flags.h"

#include "base/parse.h"
#include "clock/anchor.h"
#include "query/matcher.h"

enum {
    FLAG_SINCE = FLAG_LONG_ONLY,
    FLAG_UNTIL,
    FLAG_EVENT,
    FLAG_PID,
    FLAG_TID,
    FLAG_COMM,
    FLAG_STATE,
    FLAG_HOST,
    FLAG_LABEL,
    FLAG_OBJECT,
    FLAG_CGROUP,
    FLAG_MATCH,
    FLAG_EXCLUDE,
};

static const struct flag flags[] = {
    {FLAG_SINCE, "since", "TIME", "from 14:05, 2026-03-01 14:05, RFC 3339, or 10m ago"},
    {FLAG_UNTIL, "until", "TIME", "up to that time"},
    {FLAG_EVENT, "event", "NAME", "this event (default: the source's first)"},
    {FLAG_PID, "pid", "PID,...", "these processes"},
    {FLAG_TID, "tid", "TID,...", "these threads"},
    {FLAG_COMM, "comm", "NAME", "threads with this name"},
    {FLAG_STATE, "state", "STATE,...", "running, runnable, sleeping or io"},
    {FLAG_HOST, "host", "NAME,...", "these hosts"},
    {FLAG_LABEL, "label", "KEY=VALUE", "threads with this label"},
    {FLAG_OBJECT, "object", "TEXT", "the path of the leaf's file contains TEXT"},
    {FLAG_CGROUP, "cgroup", "PATH", "this cgroup and those below it"},
    {FLAG_MATCH, "match", "REGEX", "some frame's name matches"},
    {FLAG_EXCLUDE, "exclude", "REGEX", "no frame's name matches"},
    {0},
};

static struct error *add_id(number_list *ids, const char *text)
{
    uint64_t id;

    TRY(parse_number(text, 0, UINT32_MAX, &id));
    vector_push(ids, id);
    return NULL;
}

static struct error *add_state(number_list *states, const char *text)
{
    const char *names[STATE_COUNT] = {0};
    int index;

    for (unsigned state = STATE_RUNNING; state < STATE_COUNT; state++)
        names[state - STATE_RUNNING] = thread_state_name(state);
    TRY(flag_choice(text, names, &index));
    vector_push(states, STATE_RUNNING + index);
    return NULL;
}

static struct error *add_list(struct filter *filter, int id, const char *value)
{
    AUTO_FREE char *copy = xstrdup(value);

    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        if (id == FLAG_HOST)
            vector_push(&filter->hosts, xstrdup(item));
        else if (id == FLAG_STATE)
            TRY(add_state(&filter->states, item));
        else
            TRY(add_id(id == FLAG_PID ? &filter->pids : &filter->tids, item));
    }
    return NULL;
}

static struct error *add_text(text_list *list, const char *value)
{
    vector_push(list, xstrdup(value));
    return NULL;
}

/* A cgroup is often named by its folder, under where cgroup v2 is mounted. */
static const char *without_mount_point(const char *path)
{
    static const char *const mount_points[] = {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"};

    for (size_t i = 0; i < ARRAY_SIZE(mount_points); i++) {
        size_t length = strlen(mount_points[i]);

        if (strncmp(path, mount_points[i], length) == 0 && (!path[length] || path[length] == '/'))
            return path + length;
    }
    return path;
}

static struct error *set_time(struct filter *filter, int64_t *bound_ns, const char *value)
{
    TRY(parse_time(value, realtime_now_ns(), bound_ns));
    if (filter->since_ns > filter->until_ns)
        return error_with_hint(error_new("--until is earlier than --since"),
                               "a duration means that long ago, so --since takes the larger one");
    return NULL;
}

static struct error *apply(void *options, int id, const char *value)
{
    struct filter *filter = options;

    switch (id) {
    case FLAG_SINCE:
    case FLAG_UNTIL:
        return set_time(filter, id == FLAG_SINCE ? &filter->since_ns : &filter->until_ns, value);
    case FLAG_EVENT:
        if (filter->event)
            return error_new("only one event can be chosen");
        filter->event = xstrdup(value);
        return NULL;
    case FLAG_COMM:
        return add_text(&filter->comms, value);
    case FLAG_LABEL:
        if (*value == '=' || !strchr(value, '='))
            return error_new("'%s' is not KEY=VALUE", value);
        return add_text(&filter->labels, value);
    case FLAG_OBJECT:
        return add_text(&filter->objects, value);
    case FLAG_CGROUP:
        return add_text(&filter->cgroups, without_mount_point(value));
    case FLAG_MATCH:
    case FLAG_EXCLUDE:
        TRY(matcher_check_pattern(value));
        return add_text(id == FLAG_MATCH ? &filter->match : &filter->exclude, value);
    default:
        return add_list(filter, id, value);
    }
}

struct flag_group filter_flags(struct filter *filter)
{
    return (struct flag_group){"Filters (repeat one to allow several values)", flags, apply,
                               filter};
}
