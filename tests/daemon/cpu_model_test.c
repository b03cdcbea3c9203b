#include "daemon/cpu_model.h"

#include <glob.h>
#include <sys/wait.h>

#include "capture/counters.h"
#include "daemon/config.h"
#include "support/scratch.h"

#define CONF_DIR TESTS_DIR "/../conf/"

#define X86(vendor, family, model)                                                          \
    "processor\t: 0\nvendor_id\t: " vendor "\ncpu family\t: " #family "\nmodel name\t: 7\n" \
    "model\t\t: " #model "\n\nprocessor\t: 1\n"
#define INTEL(model) X86("GenuineIntel", 6, model)
#define AMD(family, model) X86("AuthenticAMD", family, model)
#define ARM(maker, part) "processor\t: 0\nCPU implementer\t: " #maker "\nCPU part\t: " #part "\n"

TEST(each_cpu_gets_its_file)
{
    static const char *const cases[][2] = {
        {INTEL(85), "intel-skylake.conf"},
        {INTEL(106), "intel-icelake.conf"},
        {INTEL(143), "intel-icelake.conf"},
        {INTEL(207), "intel-emeraldrapids.conf"},
        {INTEL(173), "intel-emeraldrapids.conf"},
        {INTEL(79), GENERIC_CONFIG},  /* Broadwell */
        {INTEL(151), GENERIC_CONFIG}, /* Alder Lake */
        {AMD(23, 1), GENERIC_CONFIG}, /* Naples */
        {AMD(23, 49), "amd-zen2.conf"},
        {AMD(25, 1), "amd-zen3.conf"},
        {AMD(25, 33), "amd-zen3.conf"},
        {AMD(25, 17), "amd-zen4.conf"},
        {AMD(25, 160), "amd-zen4.conf"},
        {AMD(26, 2), "amd-zen4.conf"},
        {X86("HygonGenuine", 6, 85), GENERIC_CONFIG},
        {ARM(0x41, 0xd0c), "arm-neoverse.conf"},
        {ARM(0x41, 0xd4f), "arm-neoverse.conf"},
        {ARM(0x41, 0xd08), GENERIC_CONFIG},
        {ARM(0x61, 0xd0c), GENERIC_CONFIG},
        {"vendor_id", GENERIC_CONFIG},
        {"", GENERIC_CONFIG},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *path = xasprintf(CONF_DIR "%s", cases[i][1]);

        assert_string_equal(cpu_model_config(cases[i][0]), cases[i][1]);
        assert_true(file_exists(path));
    }
}

/* In a child, because libpfm4 never forgets a CPU that it was told to assume. */
static uint64_t encode(const char *pmu, const char *name)
{
    struct perf_event_attr attr = {0};
    int channel[2];

    assert_int_equal(pipe(channel), 0);
    AUTO_CLOSE int from_child = channel[0];
    pid_t child = fork();
    if (child == 0) {
        setenv("LIBPFM_FORCE_PMU", pmu, 1);
        _exit(!cpu_event_encode(name, &attr) || write(channel[1], &attr, sizeof(attr)) < 0);
    }
    close(channel[1]);
    waitpid(child, NULL, 0);
    if (read(from_child, &attr, sizeof(attr)) != sizeof(attr))
        fail_msg("libpfm4 does not know %s on %s", name, pmu);
    /* The event and its unit mask, without the bits that the kernel sets. */
    return attr.config & 0xffff;
}

/* The comment on the line of `code`, which names the event. */
static char *comment_after(const char *path, const char *code)
{
    SCOPED(buffer_free) struct buffer text = read_file(path);
    const char *line = strstr(buffer_text(&text), code);
    require(line);

    const char *comment = strstr(line, "# ");
    require(comment);
    return xstrndup(comment + 2, strcspn(comment + 2, "\n"));
}

static bool has_label(const struct config *config, const char *label)
{
    for (size_t i = 0; i < config->event_count; i++)
        if (strcmp(config->events[i].label ?: config->events[i].name, label) == 0)
            return true;
    return false;
}

static void check_file(const char *name, const char *pmu)
{
    AUTO_FREE char *path = xasprintf(CONF_DIR "%s", name);
    SCOPED(config_free) struct config config = {0};

    assert_ok(config_load(path, &config));
    assert_string_equal(config.events[0].name, "cpu");
    assert_in_range(config.event_count - 1, 3, 4);
    assert_true(has_label(&config, "instructions") && has_label(&config, "branches"));
    assert_true(has_label(&config, "dc-misses"));
    assert_true(has_label(&config, "l2dc-misses") || strcmp(name, GENERIC_CONFIG) == 0);

    for (size_t i = 0; i < config.event_count; i++) {
        const char *event = config.events[i].name;
        bool is_code = event[0] == 'r' && !event[1 + strspn(event + 1, "0123456789abcdef")];

        if (generic_event_find(event))
            continue;
        if (is_code)
            assert_int_equal(encode("perf_raw", event), strtoul(event + 1, NULL, 16));
        if (!pmu)
            continue;

        AUTO_FREE char *known_as = is_code ? comment_after(path, event) : xstrdup(event);
        uint64_t code = encode(pmu, known_as);
        assert_true(is_code ? code == strtoul(event + 1, NULL, 16) : code != 0);
    }
}

/* A build of libpfm4 has the tables of its own architecture only. */
#ifdef __x86_64__
#define ON_X86(file, pmu) check_file(file, pmu)
#define ON_ARM(file, pmu) check_file(file, NULL)
#else
#define ON_X86(file, pmu) check_file(file, NULL)
#define ON_ARM(file, pmu) check_file(file, pmu)
#endif

TEST(libpfm4_encodes_every_shipped_event)
{
    glob_t files;

    ON_X86("intel-skylake.conf", "skl");
    ON_X86("intel-skylake.conf", "skx");
    ON_X86("intel-skylake.conf", "clx");
    ON_X86("intel-icelake.conf", "icl");
    ON_X86("intel-icelake.conf", "icx");
    ON_X86("intel-icelake.conf", "spr");
    ON_X86("intel-emeraldrapids.conf", "spr");
    ON_X86("amd-zen2.conf", "amd64_fam17h_zen2");
    ON_X86("amd-zen3.conf", "amd64_fam19h_zen3");
    ON_X86("amd-zen4.conf", "amd64_fam19h_zen4");
    ON_ARM("arm-neoverse.conf", "arm_n1");
    check_file(GENERIC_CONFIG, "perf_raw");

    /* A new file needs a line above. */
    assert_int_equal(glob(CONF_DIR "*.conf", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 8);
    globfree(&files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cpu_gets_its_file),
        cmocka_unit_test(libpfm4_encodes_every_shipped_event),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
