#include "store/history.h"

#include "store/intake.h"

struct history {
    struct shelf shelf;
    struct intake *intake;
    int64_t tended_ns; /* the latest flush that nothing is left to do for */
};

struct error *history_open(const struct history_options *options, struct history **out)
{
    AUTO(history) struct history *history = NEW(struct history);

    TRY(shelf_open(&history->shelf, options));
    history->intake = intake_new(&history->shelf, options->notifier);
    *out = TAKE(history);
    return NULL;
}

struct error *history_begin(struct history *history, const struct profile_info *info,
                            struct catalog *catalog)
{
    return intake_begin(history->intake, info, catalog);
}

struct sink *history_sink(struct history *history)
{
    return intake_sink(history->intake);
}

bool history_tend(struct history *history, int64_t cpu_ns)
{
    (void)cpu_ns;
    return shelf_prune(&history->shelf, intake_expiry_ns(history->intake)) ||
           shelf_seal(&history->shelf);
}

void history_close(struct history *history)
{
    if (!history)
        return;
    intake_free(history->intake);
    shelf_close(&history->shelf);
    free(history);
}
