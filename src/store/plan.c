#include "store/plan.h"

static bool overlaps(const struct period *period, const struct selection *selection)
{
    return period->open ||
           (period->start_ns < selection->until_ns && period->end_ns > selection->since_ns);
}

/* Adds the files that hold the finest detail left. */
static void find_finest(const struct periods *periods, struct periods *out)
{
    for (size_t i = 0; i < periods->count;) {
        if (periods->items[i].damaged || periods_has_detail(periods, i)) {
            i++;
            continue;
        }
        vector_push(out, periods->items[i]);
        i = periods_skip(periods, i);
    }
}

static bool is_fine_enough(const struct period *period, struct selection selection)
{
    struct aged_span span = period_aged_span(period);

    if (!span.interval_ns)
        return true;
    if (selection_round(&selection, span))
        return false;
    return selection.summed ||
           (selection.precision_ns && selection.precision_ns % span.interval_ns == 0);
}

struct plan plan_make(const struct periods *periods, const struct selection *selection)
{
    SCOPED(periods_free) struct periods finest = {0};
    struct plan plan = {.selection = *selection};

    find_finest(periods, &finest);
    for (bool moved = true; moved;) {
        moved = false;
        vector_for_each (period, &finest)
            moved |= selection_round(&plan.selection, period_aged_span(period));
    }
    vector_for_each (period, &finest)
        if (period->tier != TIER_SAMPLES && overlaps(period, &plan.selection))
            vector_push(&plan.aged, period_aged_span(period));

    for (size_t i = 0; i < periods->count;) {
        const struct period *period = &periods->items[i];
        bool selected = overlaps(period, &plan.selection);

        if (period->damaged || (selected && !is_fine_enough(period, plan.selection) &&
                                periods_has_detail(periods, i))) {
            i++;
            continue;
        }
        if (selected)
            vector_push(&plan.files, i);
        else if (period->late_names && plan.files.count)
            vector_push(&plan.namers, i);
        i = periods_skip(periods, i);
    }
    return plan;
}

void plan_free(struct plan *plan)
{
    vector_free(&plan->files);
    vector_free(&plan->namers);
    vector_free(&plan->aged);
}
