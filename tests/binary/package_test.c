#include <fcntl.h>

#include "binary/package.h"
#include "fixture.h"

SCRATCH_TEST(owner_of_a_file_gives_its_debug_package)
{
    static const char *const lists[][2] = {
        {"libc6:amd64", "/.\n/lib/x86_64-linux-gnu/libc.so.6\n"},
        {"redis-server", "/usr/bin/redis-server.conf\n/opt/usr/bin/redis-check-rdb\n"},
        {"redis-tools", "/usr/bin\r\n/usr/bin/redis-check-rdb\r\n"},
        {"python3.11-minimal", "/usr/bin/python3.11"},
        {"libpython3.11:amd64", "/usr/lib/libpython3.11.so.1.0\n"},
        {"python3-yaml", "/usr/lib/_yaml.so\n"},
        {"openjdk-17-jre-headless:amd64", "/usr/lib/jvm/libjvm.so\n"},
        {"coreutils", "/usr/bin/sort\n"},
        {"empty", ""},
    };
    static const char *const cases[][2] = {
        {"/usr/lib/x86_64-linux-gnu/libc.so.6", "libc6-dbg"},
        {"/lib/x86_64-linux-gnu/libc.so.6", "libc6-dbg"},
        {"/usr/bin/redis-check-rdb", "redis-tools-dbgsym"},
        {"/usr/bin/python3.11", "python3.11-dbg"},
        {"/usr/lib/libpython3.11.so.1.0", "python3.11-dbg"},
        {"/usr/lib/_yaml.so", "python3-yaml-dbgsym"},
        {"/usr/lib/jvm/libjvm.so", "openjdk-17-dbg"},
        {"/bin/sort", "coreutils-dbgsym"},
        {"/usr/bin/redis-server", "none"},
        {"/sort", "none"},
        {"[vdso]", "none"},
    };
    AUTO_CLOSE int root_fd = open(scratch, O_PATH);

    assert_null(debug_package_for(root_fd, "/bin/sort"));
    run("mkdir -p %s/var/lib/dpkg/info && mkfifo %s/var/lib/dpkg/info/sort.list", scratch, scratch);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        run("printf '%s' > %s/var/lib/dpkg/info/%s.list", lists[i][1], scratch, lists[i][0]);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *package = debug_package_for(root_fd, cases[i][0]);

        assert_string_equal(package ?: "none", cases[i][1]);
    }
}

TEST(installed_file_agrees_with_dpkg)
{
    if (access("/var/lib/dpkg/status", F_OK) != 0) {
        print_message("this system does not use dpkg\n");
        skip();
    }

    AUTO_FREE char *expected =
        output_of("dpkg -S /usr/bin/sort | awk -F: '{ printf \"%%s-dbgsym\", $1 }'");
    AUTO_FREE char *package = debug_package_for(OWN_ROOT, "/usr/bin/sort");
    assert_string_equal(package ?: "none", expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(owner_of_a_file_gives_its_debug_package),
        cmocka_unit_test(installed_file_agrees_with_dpkg),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
