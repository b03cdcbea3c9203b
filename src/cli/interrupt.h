/* Lets work that leaves files or a progress line behind tidy up before a signal ends it. */
#pragma once

#include <signal.h>

/* A zeroed one catches nothing. */
struct interrupts {
    sigset_t caught;
};

/* Catches SIGINT, SIGTERM and SIGHUP, unless they are ignored. Each is caught only once, so a
 * second Ctrl-C ends work that is stuck. */
void interrupts_catch(struct interrupts *interrupts);

/* The signal that has arrived, or 0. */
int interrupts_pending(const struct interrupts *interrupts);

/* Stops catching. If a signal has arrived, the process now dies of it, as its shell expects. */
void interrupts_release(struct interrupts *interrupts);
