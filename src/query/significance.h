/* Whether two sampled weights differ by more than chance. Samples are taken to arrive as a Poisson
 * process, which overstates the noise of a timer: the test errs towards "no". */
#pragma once

#include "profile/sample.h"

/* A weight, as samples estimate it. A zeroed one has no samples. */
struct estimate {
    double weight;
    double variance;
    uint64_t samples;
};

void estimate_add_sample(struct estimate *estimate, const struct sample *sample);
void estimate_add(struct estimate *estimate, struct estimate more);
struct estimate estimate_scaled(struct estimate estimate, double factor);

/* A weight with the size of the steps in which it was measured. That is what says how much it
 * means that a row has no samples. */
struct measure {
    double weight;
    double step; /* above 0 */
};

/* `whole` is the profile that `part` is from, and has weight. */
struct measure measure_of(struct estimate part, struct estimate whole);
struct measure measure_scaled(struct measure measure, double factor);

/* How many samples of equal weight would say as much. */
static inline double measure_samples(struct measure measure)
{
    return measure.weight / measure.step;
}

/* The standard deviation of the difference, if the true weights are equal. */
double difference_noise(struct measure a, struct measure b);

/* How many standard deviations `b` is above `a`, or if negative below it. It is the root of a
 * likelihood ratio, so it holds for few samples and for very different rates too. */
double difference_score(struct measure a, struct measure b);

/* The score that chance passes, either way, in any of `tests` tests with probability `risk`. */
double critical_score(double risk, size_t tests);
