/* The controller against a model of a machine, in which every cost is known. */
#include "daemon/budget.h"
#include "support/check.h"
#include "support/random.h"

#define TICK_NS NS_PER_MS
#define SECONDS 120
#define WINDOW_SECONDS 20

struct machine {
    size_t cpus;
    double (*busy_cpus)(double second, size_t cpus);
    double imposed_ns, named_ns; /* by each sample */
    double dearer_from_second;   /* naming then costs ten times as much; or 0 */
    double fixed_hertz;          /* of an event that cannot be steered; or 0 */
    bool has_chores;
};

struct outcome {
    double worst_window; /* as a share of the budget */
    double mean;         /* the same, over the whole run */
    double chores_ns;
    double paused_seconds;
    double last_frequency;
};

struct simulation {
    const struct machine *machine;
    struct budget budget;
    double steered, fixed; /* samples since the last update */
    double backlog;        /* samples not yet named */
    int64_t updated_ns;
};

/* What the daemon does when it wakes. Returns its own CPU time. */
static double wake(struct simulation *run, int64_t now_ns, struct outcome *outcome)
{
    const struct machine *machine = run->machine;
    const double waking_ns = 40e3;
    bool is_dearer = machine->dearer_from_second && now_ns > machine->dearer_from_second * 1e9;
    double named_ns = machine->named_ns * (is_dearer ? 10 : 1);
    uint64_t steered = run->steered, fixed = run->fixed, named = 0;

    run->steered -= steered;
    run->fixed -= fixed;
    run->backlog = MIN(run->backlog + steered + fixed, 2000.0);
    budget_advance(&run->budget, now_ns - run->updated_ns, (steered + fixed) * machine->imposed_ns,
                   steered);
    run->updated_ns = now_ns;
    if (!budget_rest_ns(&run->budget))
        named = MIN(run->backlog, budget_for_sampling_ns(&run->budget) / named_ns + 1);
    run->backlog -= named;
    budget_charge_samples(&run->budget, waking_ns + named * named_ns, named);

    double chores_ns = machine->has_chores ? budget_for_chores_ns(&run->budget) : 0;
    budget_charge_chores(&run->budget, chores_ns);
    outcome->chores_ns += chores_ns;
    return waking_ns + named * named_ns + chores_ns;
}

static bool is_due(const struct simulation *run, int64_t now_ns)
{
    int64_t rest_ns = budget_rest_ns(&run->budget), waited_ns = now_ns - run->updated_ns;

    if (rest_ns)
        return waited_ns >= MIN(rest_ns, 250 * NS_PER_MS);
    return run->backlog >= 1 || waited_ns >= NS_PER_SECOND ||
           run->steered + run->fixed >= budget_sample_allowance(&run->budget) + 1;
}

static struct outcome simulate(const struct machine *machine, double share, double ceiling)
{
    struct budget_options options = {share, ceiling, machine->fixed_hertz ? 0 : 1, machine->cpus};
    struct simulation run = {machine, budget_new(options)};
    struct outcome outcome = {0};
    double spent_ns[SECONDS] = {0};

    for (int64_t now_ns = 0; now_ns < SECONDS * NS_PER_SECOND; now_ns += TICK_NS) {
        double cpu_seconds = machine->busy_cpus(now_ns / 1e9, machine->cpus) * TICK_NS / 1e9;
        double samples = cpu_seconds * (machine->fixed_hertz ?: run.budget.frequency);

        if (run.budget.is_paused) {
            outcome.paused_seconds += TICK_NS / 1e9;
            samples = 0;
        }
        *(machine->fixed_hertz ? &run.fixed : &run.steered) += samples;
        spent_ns[now_ns / NS_PER_SECOND] +=
            samples * machine->imposed_ns +
            (is_due(&run, now_ns) ? wake(&run, now_ns, &outcome) : 0);
    }

    for (int first = 0; first < SECONDS; first++) {
        double window_ns = 0;

        for (int second = first; second < MIN(first + WINDOW_SECONDS, SECONDS); second++)
            window_ns += spent_ns[second];
        outcome.worst_window =
            MAX(outcome.worst_window, window_ns / (share * WINDOW_SECONDS * 1e9));
        outcome.mean += spent_ns[first] / (share * SECONDS * 1e9);
    }
    outcome.last_frequency = run.budget.frequency;
    return outcome;
}

static double steady(double second __attribute__((unused)), size_t cpus)
{
    return cpus;
}

static double one_cpu(double second __attribute__((unused)), size_t cpus __attribute__((unused)))
{
    return 1;
}

static double bursty(double second, size_t cpus)
{
    return (int)second % 7 < 2 ? cpus : 0;
}

static double idle_then_busy(double second, size_t cpus)
{
    return second > 90.3 ? cpus : 0;
}

TEST(keeps_every_window_within_the_budget)
{
    static const double shares[] = {0.002, 0.005, 0.02, 0.05};
    double (*const loads[])(double, size_t) = {steady, one_cpu, bursty, idle_then_busy};
    struct random random = {3};

    for (int round = 0; round < 64; round++) {
        struct machine machine = {
            .cpus = 1 << random_below(&random, 5),
            .busy_cpus = loads[round % 4],
            .imposed_ns = 1e3 + random_below(&random, 20000),
            .named_ns = 1e3 + random_below(&random, 30000),
            .dearer_from_second = random_below(&random, 2) * 95,
            .has_chores = random_below(&random, 2),
        };
        struct outcome outcome = simulate(&machine, shares[round / 4 % 4], 9973);

        if (outcome.worst_window > 1 || outcome.paused_seconds)
            fail_msg("round %d: %.2f of the budget, paused for %.1f s", round, outcome.worst_window,
                     outcome.paused_seconds);
    }
}

TEST(uses_most_of_the_budget)
{
    struct outcome full = simulate(&(struct machine){8, steady, 8e3, 4e3}, 0.01, 9973);
    struct outcome light = simulate(&(struct machine){8, one_cpu, 8e3, 4e3}, 0.01, 9973);

    assert_true(full.mean > 0.6);
    assert_true(light.last_frequency > 6 * full.last_frequency);
}

TEST(stays_at_the_ceiling_when_that_is_cheap)
{
    assert_true(simulate(&(struct machine){2, steady, 8e3, 4e3}, 0.01, 97).last_frequency == 97);
}

TEST(leaves_room_for_chores)
{
    struct outcome outcome =
        simulate(&(struct machine){2, steady, 8e3, 4e3, .has_chores = true}, 0.01, 9973);

    assert_true(outcome.chores_ns > 0.1 * 0.01 * SECONDS * 1e9);
}

TEST(pauses_a_fixed_rate_that_costs_too_much)
{
    struct outcome dear =
        simulate(&(struct machine){2, steady, 8e3, 4e3, .fixed_hertz = 2000}, 0.01, 97);
    struct outcome cheap =
        simulate(&(struct machine){2, steady, 8e3, 4e3, .fixed_hertz = 200}, 0.01, 97);

    assert_true(dear.worst_window <= 1);
    assert_true(dear.paused_seconds > SECONDS / 2.0 && dear.paused_seconds < SECONDS * 0.95);
    assert_true(cheap.paused_seconds == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_every_window_within_the_budget),
        cmocka_unit_test(uses_most_of_the_budget),
        cmocka_unit_test(stays_at_the_ceiling_when_that_is_cheap),
        cmocka_unit_test(leaves_room_for_chores),
        cmocka_unit_test(pauses_a_fixed_rate_that_costs_too_much),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
