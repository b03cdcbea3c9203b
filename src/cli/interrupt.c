#include "cli/interrupt.h"

#include "base/compiler.h"

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

/* SA_RESETHAND removes the handler as it runs, and that is the record of the signal's arrival. */
static void do_nothing(int signal)
{
    (void)signal;
}

static bool has_default_action(int signal)
{
    struct sigaction action;

    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

void interrupts_catch(struct interrupts *interrupts)
{
    struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND};

    sigemptyset(&interrupts->caught);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (has_default_action(signals[i]) && sigaction(signals[i], &once, NULL) == 0)
            sigaddset(&interrupts->caught, signals[i]);
}

int interrupts_pending(const struct interrupts *interrupts)
{
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (sigismember(&interrupts->caught, signals[i]) && has_default_action(signals[i]))
            return signals[i];
    return 0;
}

void interrupts_release(struct interrupts *interrupts)
{
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        if (sigismember(&interrupts->caught, signals[i]) && signal(signals[i], SIG_DFL) == SIG_DFL)
            raise(signals[i]);
    sigemptyset(&interrupts->caught);
}
