#include "capture/meter.h"

#include <sys/mman.h>

#define CALIBRATION_PERIOD_NS (100 * NS_PER_US)
#define CALIBRATION_GAPS 21
#define CALIBRATION_LIMIT_NS (10 * NS_PER_MS)
#define CALIBRATION_RING_SIZE (128 * KIB)
/* Longer than any reading of the clock, and shorter than any interrupt. */
#define MIN_GAP_NS 700
/* For when no gap could be seen. It is what an interrupt costs in a slow virtual machine. */
#define ASSUMED_INTERRUPT_NS (15 * NS_PER_US)

/* A loop that reads the clock sees each interrupt as a gap. */
static int64_t median_gap_ns(void)
{
    int64_t gaps[CALIBRATION_GAPS];
    int64_t before_ns = monotonic_now_ns(), end_ns = before_ns + CALIBRATION_LIMIT_NS;
    size_t count = 0;

    while (count < CALIBRATION_GAPS && before_ns < end_ns) {
        int64_t now_ns = monotonic_now_ns(), gap_ns = now_ns - before_ns;

        if (gap_ns >= CALIBRATION_PERIOD_NS)
            end_ns += gap_ns; /* we were not running */
        else if (gap_ns >= MIN_GAP_NS)
            gaps[count++] = gap_ns;
        before_ns = now_ns;
    }
    qsort(gaps, count, sizeof(*gaps), compare_int64);
    return count == CALIBRATION_GAPS ? gaps[count / 2] : ASSUMED_INTERRUPT_NS;
}

static int64_t time_samples(bool copies_stack, bool in_kernel)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = CALIBRATION_PERIOD_NS,
        .exclude_kernel = !in_kernel,
        .watermark = 1,
        .wakeup_watermark = CALIBRATION_RING_SIZE,
    };
    if (copies_stack) {
        attr.sample_type = PERF_RECORD_FIELDS | PERF_STACK_FIELDS;
        attr.exclude_callchain_kernel = !in_kernel;
        attr.sample_regs_user = PERF_REGISTER_MASK;
        attr.sample_stack_user = SMALL_STACK_BYTES;
    }

    AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1, 0);
    if (fd < 0)
        return ASSUMED_INTERRUPT_NS;

    /* A ring that is mapped read-only overwrites itself, and so never fills. */
    size_t size = getpagesize() + CALIBRATION_RING_SIZE;
    void *ring = copies_stack ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    int64_t gap_ns = median_gap_ns();
    if (ring != MAP_FAILED)
        munmap(ring, size);
    return gap_ns;
}

void meter_calibrate(struct meter *meter)
{
    const struct perf_set_plan *plan = &meter->engine->plan;

    if (meter->engine->bpf)
        meter->interrupt_ns = time_samples(false, plan->access.kernel);
    if (plan_uses_sample_rings(plan))
        meter->ring_sample_ns = time_samples(true, plan->access.kernel);
}

static uint32_t steerable_events(const struct engine *engine)
{
    uint32_t events = 0;

    for (size_t i = 0; i < engine->event_count; i++)
        if (engine->events[i].ratio)
            events |= 1U << i;
    return events;
}

static struct bpf_counts count_bpf(const struct engine *engine, uint32_t events)
{
    return engine->bpf ? bpf_sampler_counts(engine->bpf, events) : (struct bpf_counts){0};
}

static struct bpf_waits *waits_of(const struct engine *engine)
{
    return engine->bpf ? bpf_sampler_waits(engine->bpf) : NULL;
}

/* Waits are sampled at the period of wall's running time. 0 if that is fixed. */
static uint64_t ratio_of_waits(const struct engine *engine)
{
    return engine->has_wall ? engine->events[engine->wall_clock].ratio : 0;
}

struct meter_reading meter_read(struct meter *meter)
{
    const struct engine *engine = meter->engine;
    uint32_t steered = steerable_events(engine);
    struct meter before = *meter;

    meter->bpf = count_bpf(engine, UINT32_MAX);
    meter->ring_samples =
        perf_set_sample_count(engine->perf, UINT32_MAX) + perf_set_lost(engine->perf, false);
    meter->steerable =
        count_bpf(engine, steered).taken + perf_set_sample_count(engine->perf, steered);
    if (waits_of(engine))
        meter->waits = bpf_waits_costs(waits_of(engine));
    if (ratio_of_waits(engine))
        meter->steerable += meter->waits.samples;

    return (struct meter_reading){
        .imposed_ns = (meter->bpf.taken - before.bpf.taken) * meter->interrupt_ns +
                      (meter->bpf.busy_ns - before.bpf.busy_ns) +
                      (meter->waits.sampling_ns - before.waits.sampling_ns) +
                      (meter->ring_samples - before.ring_samples) * meter->ring_sample_ns,
        .steerable = meter->steerable - before.steerable,
        .switching_ns = meter->waits.switching_ns - before.waits.switching_ns,
    };
}

int64_t meter_take_looking_ns(struct meter *meter)
{
    int64_t before_ns = meter->looking_ns;

    meter->looking_ns = meter->wall ? wall_looking_ns(meter->wall) : 0;
    return meter->looking_ns - before_ns;
}

double meter_samples_per_hertz(const struct meter *meter)
{
    double sum = 0;

    for (size_t i = 0; i < meter->engine->event_count; i++)
        if (meter->engine->events[i].ratio)
            sum += 1.0 / meter->engine->events[i].ratio;
    if (waits_of(meter->engine) && ratio_of_waits(meter->engine))
        sum += 1.0 / ratio_of_waits(meter->engine);
    return sum;
}

void meter_set_frequency(struct meter *meter, double frequency)
{
    const struct engine *engine = meter->engine;

    for (size_t i = 0; i < engine->event_count; i++) {
        const struct event *event = &engine->events[i];
        if (!event->ratio)
            continue;

        /* No higher than it was opened with, which is within the kernel's limit. */
        uint64_t rate = event_rate(event, frequency);
        perf_set_change_rate(engine->perf, i,
                             event->attr.freq ? MIN(rate, (uint64_t)event->attr.sample_freq)
                                              : rate);
        if (meter->wall && i == engine->wall_clock)
            wall_set_period(meter->wall, (int64_t)rate);
    }
}

void meter_wake_after(struct meter *meter, uint64_t samples)
{
    /* The perf rings wake their reader every few samples anyway. */
    if (meter->engine->bpf)
        bpf_sampler_wake_after(meter->engine->bpf, samples);
}

void meter_wake_after_switching(struct meter *meter, int64_t switching_ns)
{
    if (waits_of(meter->engine))
        bpf_waits_wake_after(waits_of(meter->engine), switching_ns);
}
