#include "profile/sample.h"

static const char *const state_names[STATE_COUNT] = {
    [STATE_RUNNING] = "running",
    [STATE_RUNNABLE] = "runnable",
    [STATE_SLEEPING] = "sleeping",
    [STATE_IO] = "io",
};

const char *thread_state_name(unsigned state)
{
    return state < STATE_COUNT ? state_names[state] : NULL;
}

enum thread_state thread_state_named(const char *name)
{
    for (unsigned state = STATE_RUNNING; state < STATE_COUNT; state++)
        if (strcmp(state_names[state], name) == 0)
            return state;
    return STATE_NONE;
}
