/* perch clock: the parameters that tie the clocks together, and conversions by them. */
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "capture/perf_clock.h"
#include "capture/x86_guest_clock.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/flags.h"
#include "clock/parameters.h"
#include "clock/tsc.h"
#include "export/json.h"
#include "query/align.h"
#include "store/history.h"
#include "store/recording.h"

/* Between the two readings that give the TSC's rate. */
#define BASELINE_NS (250 * NS_PER_MS)

enum {
    FLAG_PARAMS = FLAG_LONG_ONLY,
    FLAG_GUEST,
    FLAG_FROM,
    FLAG_TO,
    FLAG_JSON
};

struct options {
    const char *params, *input;
    uint64_t vmm; /* or 0 */
    enum clock_id from, to;
    bool has_from, has_to, json;
    VECTOR(uint64_t) values;
};

static const struct flag flags[] = {
    {FLAG_FROM, "from", "CLOCK", "realtime, monotonic, perf, tsc, guest-tsc or\nkvmclock"},
    {FLAG_TO, "to", "CLOCK", "one of the same"},
    {FLAG_PARAMS, "params", "FILE",
     "use these parameters, and not this machine's;\n- is standard input"},
    {'i', "input", "SOURCE", "use a recording's or a store's, as they were at\neach value's time"},
    {FLAG_GUEST, "guest", "VMM_PID", "add the TSC offset and ratio of this KVM guest"},
    {FLAG_JSON, "json", NULL, "print each value as a JSON string"},
    {0},
};

static struct error *apply(void *context, int id, const char *value)
{
    struct options *options = context;

    switch (id) {
    case FLAG_FROM:
        options->has_from = true;
        return clock_parse_name(value, CLOCK_ID_PERF, &options->from);
    case FLAG_TO:
        options->has_to = true;
        return clock_parse_name(value, CLOCK_ID_PERF, &options->to);
    case FLAG_GUEST:
        return parse_number(value, 1, INT32_MAX, &options->vmm);
    case FLAG_JSON:
        options->json = true;
        return NULL;
    default:
        *(id == 'i' ? &options->input : &options->params) = value;
        return NULL;
    }
}

static struct error *take_operands(struct options *options, char *const *operands)
{
    if (!!options->params + !!options->input + !!options->vmm > 1)
        return error_new("only one of --params, -i and --guest can be given");
    if (options->has_from != options->has_to || options->has_from != !!*operands)
        return error_with_hint(error_new("a conversion takes --from, --to and some values"),
                               "as in 'perch clock --from tsc --to realtime 81985529216486'");
    if (options->input && (options->from == CLOCK_ID_PERF || options->to == CLOCK_ID_PERF))
        return error_with_hint(error_new("a recording does not have the perf clock"),
                               "leave out -i to convert by this machine's");
    for (uint64_t value; *operands; operands++) {
        TRY(clock_parse_value(*operands, &value));
        vector_push(&options->values, value);
    }
    return NULL;
}

static void close_unless_standard(FILE **stream)
{
    if (*stream && *stream != stdin)
        fclose(*stream);
}

/* Through a stream, since it may be a pipe. */
static struct error *read_parameters(const char *path, struct clock_parameters *out)
{
    AUTO_FREE uint8_t *text = xcalloc(MAX_PARAMETERS_BYTES + 1, 1);
    SCOPED(close_unless_standard) FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    size_t size = stream ? fread(text, 1, MAX_PARAMETERS_BYTES + 1, stream) : 0;
    struct error *error = NULL;

    if (!stream || ferror(stream))
        error = error_from_errno("cannot read %s", path);
    else if (size > MAX_PARAMETERS_BYTES)
        error = error_new("%s is larger than %d KiB", path, (int)(MAX_PARAMETERS_BYTES / KIB));
    if (error)
        return error_with_hint(error, "--params takes a file such as 'perch clock' prints");
    error = clock_parameters_parse((struct bytes){text, size}, out);
    return error ? error_wrap(error, "%s", path) : NULL;
}

struct scale_keeper {
    struct sink sink;
    struct clock_history *history;
};

static struct error *keep_scale(struct sink *sink, const struct mark *mark)
{
    struct clock_history *history = container_of(sink, struct scale_keeper, sink)->history;

    if (mark->kind == MARK_GUEST_SCALE)
        vector_push(&history->guest_scales, mark->guest_scale);
    return NULL;
}

static struct error *look_at_guest(pid_t vmm, struct clock_history *history)
{
    AUTO(guest_clock) struct guest_clock *guest = NULL;
    struct scale_keeper keeper = {{.mark = keep_scale}, history};

    TRY(guest_clock_open(vmm, NULL, &guest));
    TRY(guest_clock_send(guest, &keeper.sink));
    if (history->guest_scales.count)
        return NULL;
    return error_with_hint(error_new("process %d has no KVM guest", vmm),
                           "--guest takes the pid of QEMU, Firecracker or the like");
}

static struct error *measure_perf_clock(struct clock_parameters *out)
{
    struct perf_scale scale;
    uint64_t error_ns = 0;

    if (!perf_clock_from_page(&scale)) {
        TRY(perf_clock_calibrate(&scale, &error_ns));
        clock_parameters_set(out, TIME_ERROR_NS, error_ns);
    }
    clock_parameters_set(out, TIME_MULT, scale.mult);
    clock_parameters_set(out, TIME_SHIFT, scale.shift);
    clock_parameters_set(out, TIME_ZERO, scale.zero);
    return NULL;
}

static struct error *measure_machine(const struct options *options, struct clock_parameters *out)
{
    SCOPED(clock_history_free) struct clock_history history = {0};
    bool needs_tsc = options->has_from ? MAX(options->from, options->to) >= CLOCK_ID_TSC
                                       : succeeded(tsc_require());
    bool needs_perf = options->from == CLOCK_ID_PERF || options->to == CLOCK_ID_PERF;

    if (options->vmm)
        TRY(look_at_guest((pid_t)options->vmm, &history));
    vector_push(&history.anchors, clock_anchor_now());
    if (needs_tsc) {
        int64_t end_ns = history.anchors.items[0].monotonic_ns + BASELINE_NS;

        TRY(tsc_require());

        struct error *error = needs_perf || !options->has_from ? measure_perf_clock(out) : NULL;
        if (error && needs_perf)
            return error_with_hint(error, "'perch doctor' says what stands in the way");
        if (error)
            console_fail(error);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){end_ns / NS_PER_SECOND, end_ns % NS_PER_SECOND}, NULL);
        vector_push(&history.anchors, clock_anchor_now());
    }

    AUTO(clock_map) struct clock_map *map = clock_map_new(&history);
    clock_parameters_take(out, &history, clock_map_quality(map).tsc_hz);
    return NULL;
}

static struct error *convert_by_map(struct options *options, const struct clock_history *history,
                                    struct clock_map *map)
{
    bool has_warned = false;

    TRY(require_clock(options->input, map, options->from));
    TRY(require_clock(options->input, map, options->to));
    vector_for_each (value, &options->values) {
        uint64_t given = *value;
        int64_t monotonic_ns;

        clock_map_find(map, options->from, given, &monotonic_ns);
        if (options->to != options->from && !clock_map_read(map, options->to, monotonic_ns, value))
            return error_with_hint(error_new("%" PRIu64 " is from before %s was known", given,
                                             clock_name(options->to)),
                                   "'perch info --clock %s' shows where that starts",
                                   clock_name(options->to));
        if (!has_warned && ((__int128)history->start_ns - monotonic_ns > DAY_NS ||
                            (__int128)monotonic_ns - history->end_ns > DAY_NS)) {
            console_say("%" PRIu64 " is more than a day outside %s; is it in %s?", given,
                        options->input,
                        clock_counts_ticks(options->from) ? "ticks" : "nanoseconds");
            has_warned = true;
        }
    }
    return NULL;
}

static struct error *use_recording(struct options *options, struct clock_parameters *out)
{
    AUTO(source) struct source *source = NULL;
    struct stat status;

    if (stat(options->input, &status) == 0 && S_ISDIR(status.st_mode)) {
        TRY(history_source_open(options->input, &source));
        TRY(history_source_read_clocks(source));
    } else {
        TRY(recording_open(options->input, &source));
    }

    AUTO(clock_map) struct clock_map *map = source_clock_map(source);
    if (!map)
        return require_clock(options->input, NULL, CLOCK_ID_MONOTONIC);
    clock_parameters_take(out, source->clocks, clock_map_quality(map).tsc_hz);
    return convert_by_map(options, source->clocks, map);
}

/* The kvmclock's formula, and its inverse, only run forwards from the parameters' moment. */
static bool precedes_pvclock(const struct options *options,
                             const struct clock_parameters *parameters, uint64_t value)
{
    if (options->from == CLOCK_ID_KVMCLOCK)
        return options->to != CLOCK_ID_KVMCLOCK &&
               (int64_t)(value - parameters->values[PVCLOCK_SYSTEM_TIME]) < 0;
    return options->to == CLOCK_ID_KVMCLOCK &&
           succeeded(
               clock_parameters_convert(parameters, options->from, CLOCK_ID_GUEST_TSC, &value)) &&
           (int64_t)(value - parameters->values[PVCLOCK_TSC_TIMESTAMP]) < 0;
}

static struct error *convert_by_parameters(struct options *options,
                                           const struct clock_parameters *parameters)
{
    bool has_warned = false;

    vector_for_each (value, &options->values) {
        uint64_t given = *value;
        struct error *error =
            clock_parameters_convert(parameters, options->from, options->to, value);

        if (error && options->params)
            return error_with_hint(error_wrap(error, "%s", options->params),
                                   "add it; 'perch clock --help' lists the keys");
        if (error)
            return error_with_hint(error, "give --params, or -i and a recording made with --guest");
        if (!has_warned && precedes_pvclock(options, parameters, given)) {
            console_say("%" PRIu64 " is from before these pvclock parameters, so its result wraps "
                        "round; -i converts by those of each value's own time",
                        given);
            has_warned = true;
        }
    }
    return NULL;
}

static struct error *run(struct options *options)
{
    struct clock_parameters parameters = {0};

    if (options->input) {
        TRY(use_recording(options, &parameters));
    } else {
        TRY(options->params ? read_parameters(options->params, &parameters)
                            : measure_machine(options, &parameters));
        TRY(convert_by_parameters(options, &parameters));
    }
    if (!options->values.count)
        json_print(clock_parameters_document(&parameters), stdout);
    vector_for_each (value, &options->values)
        printf(options->json ? "\"%" PRIu64 "\"\n" : "%" PRIu64 "\n", *value);
    return NULL;
}

int clock_main(int argc, char **argv)
{
    struct options options = {0};
    struct command_line line = {
        .usage = "[--params FILE] [--from CLOCK --to CLOCK VALUE...]",
        .description =
            "Converts times between clocks, one to a line. Alone, it prints this machine's\n"
            "parameters, as the JSON that --params reads. Each clock needs its keys:\n"
            "  perf       time_mult, time_shift, time_zero\n"
            "  monotonic  anchor_tsc, anchor_monotonic, tsc_hz\n"
            "  realtime   anchor_monotonic, anchor_realtime\n"
            "  guest-tsc  tsc_offset; if it is scaled, tsc_ratio and tsc_ratio_frac_bits\n"
            "  kvmclock   pvclock_tsc_timestamp, pvclock_system_time, pvclock_mul,\n"
            "             pvclock_shift\n",
        .examples = "  perch clock >clocks.json\n"
                    "  perch clock --params clocks.json --from tsc --to perf 1000000000000\n"
                    "  perch clock -i host.perch --from kvmclock --to realtime 7000431902211\n",
        .groups = {{"Flags", flags, apply, &options}},
        .max_operands = INT32_MAX,
    };

    struct parsed_flags parsed = flags_parse(&line, argc, argv);
    if (parsed.finished)
        return parsed.status;

    struct error *error = take_operands(&options, parsed.operands);
    int status = error ? console_usage(argv[0], error) : console_fail(run(&options));
    vector_free(&options.values);
    return status;
}
