#include "profile/info.h"

void profile_info_add_note(struct profile_info *info, const char *line)
{
    vector_for_each (note, &info->notes)
        if (strcmp(*note, line) == 0)
            return;
    vector_push(&info->notes, xstrdup(line));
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
