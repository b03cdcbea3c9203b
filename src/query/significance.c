#include "query/significance.h"

#include <math.h>

#define POOLED_SAMPLES 30

void estimate_add_sample(struct estimate *estimate, const struct sample *sample)
{
    double weight = (double)sample->weight;

    /* A total does not say how its samples' weights differed, so they count as equal. */
    estimate_add(estimate,
                 (struct estimate){weight, weight * weight / MAX(sample->count, 1), sample->count});
}

void estimate_add(struct estimate *estimate, struct estimate more)
{
    estimate->weight += more.weight;
    estimate->variance += more.variance;
    estimate->samples += more.samples;
}

struct estimate estimate_scaled(struct estimate estimate, double factor)
{
    return (struct estimate){estimate.weight * factor, estimate.variance * factor * factor,
                             estimate.samples};
}

struct measure measure_of(struct estimate part, struct estimate whole)
{
    /* Where rates vary, a small part can miss all the heavy samples, and seem more exact than it
     * is. So its own samples are pooled with some of the kind that is usual in its profile. */
    double usual = whole.variance / whole.weight, pooled = POOLED_SAMPLES * usual;

    return (struct measure){part.weight, (part.variance + pooled * usual) / (part.weight + pooled)};
}

struct measure measure_scaled(struct measure measure, double factor)
{
    return (struct measure){measure.weight * factor, measure.step * factor};
}

static double likeliest_common_weight(struct measure a, struct measure b)
{
    return (measure_samples(a) + measure_samples(b)) / (1 / a.step + 1 / b.step);
}

double difference_noise(struct measure a, struct measure b)
{
    return sqrt(likeliest_common_weight(a, b) * (a.step + b.step));
}

/* Counts are whole, so half a sample of any difference is rounding. */
static double deviance(double seen, double expected)
{
    seen = seen > expected ? fmax(seen - 0.5, expected) : fmin(seen + 0.5, expected);
    return seen > 0 ? 2 * (seen * log(seen / expected) - seen + expected) : 0;
}

double difference_score(struct measure a, struct measure b)
{
    double common = likeliest_common_weight(a, b);
    double sum = deviance(measure_samples(a), common / a.step) +
                 deviance(measure_samples(b), common / b.step);

    return copysign(sqrt(fmax(sum, 0)), b.weight - a.weight);
}

double critical_score(double risk, size_t tests)
{
    double low = 0, high = 10;

    while (high - low > 1e-6) {
        double middle = (low + high) / 2;

        *(erfc(middle / M_SQRT2) * (double)MAX(tests, 1) > risk ? &low : &high) = middle;
    }
    return high;
}
