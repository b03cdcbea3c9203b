#include "daemon/budget.h"

#define INFLOW 0.75 /* of the budget */

/* Levels of credit, in seconds of the budget. */
#define FULL_SECONDS 2.5
#define USUAL_SECONDS 2.0 /* at which sampling is given all of the inflow */
#define CHORE_SECONDS 1.2 /* chores take what is above it, and so leave sampling about half */
#define MIN_WORK_SECONDS 0.2

#define COST_MEMORY_SECONDS 3.0
/* A load that comes in bursts is sampled as if it were always there. */
#define LOAD_MEMORY_SECONDS 30.0
#define MIN_BUSY_CPUS 0.25
/* A few samples say little, since one may have had a binary to open. They are averaged with these.
 */
#define PRIOR_SAMPLES 16
#define PRIOR_COST_NS 15e3

/* Each change delays the next sample, and is a line in the store. */
#define MIN_CHANGE 1.25
#define SAMPLES_BETWEEN_RAISES 8
#define SECONDS_BETWEEN_RAISES 5.0 /* without them */
#define MAX_RAISE 4.0

#define MAX_CHORE_NS 10e6

static double worth_ns(const struct budget *budget, double seconds)
{
    return budget->options.share * seconds * NS_PER_SECOND;
}

/* What is left of a sum after `seconds`. */
static double faded(double sum, double seconds, double memory_seconds)
{
    return sum * memory_seconds / (memory_seconds + seconds);
}

static void add_cost(struct sample_cost *cost, int64_t total_ns, uint64_t samples)
{
    if (!samples)
        return;

    double seconds = MIN(cost->age_seconds, 1.0);
    cost->total_ns = faded(cost->total_ns, seconds, COST_MEMORY_SECONDS) + total_ns;
    cost->samples = faded(cost->samples, seconds, COST_MEMORY_SECONDS) + samples;
    cost->age_seconds = 0;
}

static double mean_ns(const struct sample_cost *cost)
{
    return (cost->total_ns + PRIOR_SAMPLES * PRIOR_COST_NS) / (cost->samples + PRIOR_SAMPLES);
}

static double sample_cost_ns(const struct budget *budget)
{
    return mean_ns(&budget->imposed) + mean_ns(&budget->own);
}

/* Whatever else uses up credit lowers its level, and so takes its share from sampling. */
static double affordable_frequency(const struct budget *budget)
{
    const struct budget_options *options = &budget->options;
    if (!options->samples_per_hertz)
        return options->max_frequency;

    double level = (budget->credit_ns - worth_ns(budget, MIN_WORK_SECONDS)) /
                   worth_ns(budget, USUAL_SECONDS - MIN_WORK_SECONDS);
    double each_second_ns = level * worth_ns(budget, INFLOW);
    double frequency = each_second_ns / sample_cost_ns(budget) / options->samples_per_hertz /
                       MAX(budget->busy_cpus, MIN_BUSY_CPUS);

    return MIN(MAX(frequency, MIN_FREQUENCY), options->max_frequency);
}

struct budget budget_new(struct budget_options options)
{
    struct budget budget = {.options = options, .busy_cpus = options.cpu_count};

    budget.credit_ns = worth_ns(&budget, USUAL_SECONDS);
    budget.frequency = affordable_frequency(&budget);
    return budget;
}

static void steer(struct budget *budget, bool may_raise)
{
    double now = budget->frequency, wanted = affordable_frequency(budget);
    bool is_worth_raising = wanted > now * MIN_CHANGE || wanted == budget->options.max_frequency;

    if (wanted < now ? wanted < now / MIN_CHANGE || wanted == MIN_FREQUENCY
                     : may_raise && is_worth_raising) {
        budget->frequency = MIN(wanted, now * MAX_RAISE);
        budget->samples_since_change = budget->seconds_since_change = 0;
    }
}

void budget_advance(struct budget *budget, int64_t elapsed_ns, int64_t imposed_ns, uint64_t taken)
{
    const struct budget_options *options = &budget->options;
    double seconds = (double)MAX(elapsed_ns, NS_PER_US) / NS_PER_SECOND;
    double inflow_ns = worth_ns(budget, INFLOW * seconds);

    budget->credit_ns =
        MIN(budget->credit_ns + inflow_ns - imposed_ns, worth_ns(budget, FULL_SECONDS));
    budget->imposed.age_seconds += seconds;
    budget->own.age_seconds += seconds;
    add_cost(&budget->imposed, imposed_ns, taken);

    budget->busy_cpus = faded(budget->busy_cpus, seconds, LOAD_MEMORY_SECONDS);
    if (taken > 1) {
        double busy = (taken - 1) / (seconds * budget->frequency * options->samples_per_hertz);

        budget->busy_cpus = MAX(budget->busy_cpus, MIN(busy, (double)options->cpu_count));
    }

    /* Our own work can wait for credit, but interrupts cannot. */
    bool is_at_floor = budget->frequency == MIN_FREQUENCY || !options->samples_per_hertz;
    if (budget->credit_ns < 0 && is_at_floor && imposed_ns > inflow_ns / 2)
        budget->is_paused = true;
    else if (budget->credit_ns >= worth_ns(budget, USUAL_SECONDS))
        budget->is_paused = false;

    budget->samples_since_change += taken;
    budget->seconds_since_change += seconds;
    steer(budget, budget->samples_since_change >= SAMPLES_BETWEEN_RAISES ||
                      budget->seconds_since_change >= SECONDS_BETWEEN_RAISES);
}

void budget_charge_chores(struct budget *budget, int64_t cpu_ns)
{
    budget->credit_ns -= cpu_ns;
    steer(budget, false);
}

void budget_charge_samples(struct budget *budget, int64_t cpu_ns, uint64_t samples)
{
    budget->credit_ns -= cpu_ns;
    add_cost(&budget->own, cpu_ns, samples);
    steer(budget, false);
}

int64_t budget_rest_ns(const struct budget *budget)
{
    double least_ns = worth_ns(budget, MIN_WORK_SECONDS);

    if (budget->credit_ns >= least_ns)
        return 0;
    /* Well past the least, or the cost of waking would put it back under. */
    return (int64_t)((2 * least_ns - budget->credit_ns) / (budget->options.share * INFLOW));
}

int64_t budget_for_sampling_ns(const struct budget *budget)
{
    return (int64_t)MAX(budget->credit_ns, 0.0);
}

int64_t budget_for_chores_ns(const struct budget *budget)
{
    return (int64_t)MIN(MAX(budget->credit_ns - worth_ns(budget, CHORE_SECONDS), 0.0),
                        MAX_CHORE_NS);
}

uint64_t budget_sample_allowance(const struct budget *budget)
{
    return (uint64_t)(MAX(budget->credit_ns, 0.0) / 2 / sample_cost_ns(budget));
}
