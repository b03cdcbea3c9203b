/* The search for a better order of a structure's members. */
#pragma once

#include "layout/cost.h"
#include "layout/rules.h"

/* Two pieces that different threads use. No order brings them closer than they are. */
struct rivals {
    struct piece a, b;
    bool contend; /* they were seen to, so parting them is worth more than any saving in lines */
};

struct order_problem {
    const struct cost_model *model;
    const struct rules *rules;
    const struct rivals *rivals;
    size_t rival_count;
};

/* What the search makes small: the cost in lines, plus a little for padding and for each block that
 * moves, plus much for rivals in one line. INFINITY for an order that breaks a rule, grows the
 * structure or brings rivals closer. */
double order_score(const struct order_problem *problem, const uint32_t *order);

/* Fills `order` with the best that it finds, which is the same on every run, in a time that grows
 * only with the number of members. Returns false if it found none that is allowed. */
bool order_search(const struct order_problem *problem, uint32_t *order);
