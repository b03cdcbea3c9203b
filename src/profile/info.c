#include "profile/info.h"

#include <inttypes.h>
#include <stdio.h>

bool event_has_fractions(const struct event_info *event)
{
    return event->unit && strcmp(event->unit, UNIT_MILLIONTHS) == 0;
}

struct exact_weight exact_weight(const struct event_info *event, uint64_t weight)
{
    struct exact_weight out;

    if (!event_has_fractions(event)) {
        snprintf(out.text, sizeof(out.text), "%" PRIu64, weight);
        return out;
    }

    int length = snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%06" PRIu64, weight / MILLION,
                          weight % MILLION);
    while (out.text[length - 1] == '0')
        length--;
    out.text[length - (out.text[length - 1] == '.')] = '\0';
    return out;
}

bool profile_has_event(const struct profile_info *info, const char *name)
{
    for (size_t i = 0; i < info->event_count; i++)
        if (strcmp(info->events[i].name, name) == 0)
            return true;
    return false;
}

void profile_info_add_note(struct profile_info *info, const char *line)
{
    vector_for_each (note, &info->notes)
        if (strcmp(*note, line) == 0)
            return;
    vector_push(&info->notes, xstrdup(line));
}

int profile_info_add_event(struct profile_info *info, const struct event_info *event)
{
    for (size_t i = 0; i < info->event_count; i++)
        if (strcmp(info->events[i].name, event->name) == 0)
            return strcmp(info->events[i].unit, event->unit) == 0 ? (int)i : -1;
    if (info->event_count == MAX_EVENTS)
        return -1;
    info->events[info->event_count] =
        (struct event_info){.name = xstrdup(event->name), .unit = xstrdup(event->unit)};
    return info->event_count++;
}

static void fill_in(char **to, const char *from)
{
    if (!*to && from)
        *to = xstrdup(from);
}

bool profile_info_describe(struct profile_info *to, const struct profile_info *from)
{
    bool all = true;

    fill_in(&to->engine, from->engine);
    fill_in(&to->host, from->host);
    fill_in(&to->target, from->target);
    fill_in(&to->kernel_release, from->kernel_release);
    to->kernel |= from->kernel;
    for (size_t i = 0; i < from->event_count; i++)
        all &= profile_info_add_event(to, &from->events[i]) >= 0;
    return all;
}

void profile_info_free(struct profile_info *info)
{
    free(info->engine);
    free(info->host);
    free(info->target);
    free(info->kernel_release);
    for (size_t i = 0; i < info->event_count; i++) {
        free(info->events[i].name);
        free(info->events[i].unit);
    }
    vector_for_each (note, &info->notes)
        free(*note);
    vector_free(&info->notes);
    *info = (struct profile_info){0};
}
