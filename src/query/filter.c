#include "query/filter.h"

static void text_list_free(text_list *list)
{
    vector_for_each (text, list)
        free(*text);
    vector_free(list);
}

void filter_free(struct filter *filter)
{
    free(filter->event);
    vector_free(&filter->pids);
    vector_free(&filter->tids);
    vector_free(&filter->states);
    text_list_free(&filter->comms);
    text_list_free(&filter->hosts);
    text_list_free(&filter->labels);
    text_list_free(&filter->cgroups);
    text_list_free(&filter->objects);
    text_list_free(&filter->match);
    text_list_free(&filter->exclude);
    *filter = FILTER_NOTHING;
}
