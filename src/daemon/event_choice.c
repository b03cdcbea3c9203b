#include "daemon/event_choice.h"

#include "capture/counters.h"
#include "capture/perf_access.h"

#define CPU_EVENT ((struct event_spec){.name = "cpu", .sample_ratio = 1})

static void leave_out_hardware(struct event_choice *choice)
{
    size_t kept = 0;
    bool has_cpu = false;

    for (size_t i = 0; i < choice->event_count; i++) {
        const struct event_spec *event = &choice->events[i];

        if (event_needs_counters(event->name))
            continue;
        has_cpu |= generic_event_find(event->name) == generic_event_find("cpu") ||
                   (event->label && strcasecmp(event->label, "cpu") == 0);
        choice->events[kept++] = *event;
    }
    choice->lacks_counters = kept < choice->event_count;
    choice->event_count = kept;
    if (choice->lacks_counters && !has_cpu) {
        memmove(choice->events + 1, choice->events,
                choice->event_count++ * sizeof(*choice->events));
        choice->events[0] = CPU_EVENT;
    }
}

static struct error *read_file(struct event_choice *choice, const char *path)
{
    TRY(config_load(path, &choice->config));
    for (size_t i = 0; i < choice->config.event_count; i++) {
        choice->origins[i] = xasprintf("%s:%u", path, choice->config.lines[i]);
        choice->events[i] = choice->config.events[i];
        choice->events[i].origin = choice->origins[i];
    }
    choice->event_count = choice->config.event_count;
    return NULL;
}

struct error *event_choice_make(const struct event_request *request, struct event_choice *out)
{
    bool has_counters = perf_has_hardware_counters();

    if (request->event_count) {
        out->event_count = request->event_count;
        memcpy(out->events, request->events, request->event_count * sizeof(*request->events));
    } else if (request->config_path) {
        TRY(read_file(out, request->config_path));
    } else {
        AUTO_FREE char *shipped = has_counters ? config_find_default() : NULL;

        out->lacks_counters = !has_counters;
        out->is_shipped = shipped;
        event_choice_fall_back(out);
        return shipped ? read_file(out, shipped) : NULL;
    }
    if (!has_counters)
        leave_out_hardware(out);
    return NULL;
}

void event_choice_fall_back(struct event_choice *choice)
{
    choice->events[0] = CPU_EVENT;
    choice->event_count = 1;
}

void event_choice_free(struct event_choice *choice)
{
    for (size_t i = 0; i < MAX_EVENTS; i++)
        free(choice->origins[i]);
    config_free(&choice->config);
}
