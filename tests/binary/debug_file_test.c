#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "fixture.h"

static char *id_of(const char *fixture)
{
    AUTO(binary) struct binary *binary = open_fixture(fixture);

    return xstrdup(binary_id(binary));
}

/* Whether /opt/NAME under a root finds its debug file, when `offered` is at `place` in that root
 * and /given is searched too. */
static bool is_found(const char *root, const char *name, const char *offered, const char *place)
{
    AUTO_FREE char *id = id_of(name);
    AUTO_FREE char *path = xasprintf("/opt/%s", name);
    AUTO_FREE char *given = xasprintf("%s/given", root);
    AUTO_CLOSE int root_fd = open(root, O_PATH);
    const struct debug_search search = {root_fd, (const char *[]){given, NULL}};
    AUTO(binary) struct binary *binary = NULL;

    run("install -D %s %s%s && install -D %s %s%s", name, root, path, offered, root, place);
    assert_ok(binary_find(path, id, &search, &binary));
    AUTO(binary) struct binary *found = debug_file_find(id, binary, &search);
    run("rm %s%s", root, place);
    return found;
}

SCRATCH_TEST(debug_file_is_found_in_each_place_but_only_for_its_build)
{
    AUTO_FREE char *id = id_of("separate");
    AUTO_FREE char *by_id = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    AUTO_FREE char *given_by_id = xasprintf("/given/.build-id/%.2s/%s.debug", id, id + 2);
    const char *places[] = {
        by_id,
        given_by_id,
        "/opt/separate.debug",
        "/opt/.debug/separate.debug",
        "/usr/lib/debug/opt/separate.debug",
        "/given/separate.debug",
        "/given/separate",
        "/given/opt/separate.debug",
    };

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        assert_true(is_found(scratch, "separate", "separate.debug", places[i]));
        assert_false(is_found(scratch, "separate", "clang-dwarf5", places[i]));
        assert_false(is_found(scratch, "separate", "separate", places[i]));
    }
    assert_false(is_found(scratch, "separate", "separate.debug", "/elsewhere/separate.debug"));
}

SCRATCH_TEST(without_a_build_id_the_checksum_decides)
{
    const char *place = "/opt/separate-no-id.debug";

    assert_true(is_found(scratch, "separate-no-id", "separate-no-id.debug", place));
    assert_false(is_found(scratch, "separate-no-id", "no-id", place));
}

SCRATCH_TEST(id_alone_finds_the_debug_file_of_a_binary_that_is_gone)
{
    const struct debug_search search = {OWN_ROOT, (const char *[]){scratch, NULL}};
    AUTO_FREE char *id = id_of("separate");

    run("install -D separate.debug %s/.build-id/%.2s/%s.debug", scratch, id, id + 2);
    AUTO(binary) struct binary *found = debug_file_find(id, NULL, &search);
    assert_non_null(found);
    assert_null(debug_file_find("../..", NULL, &search));
    assert_null(debug_file_find("", NULL, &search));
}

SCRATCH_TEST(binary_is_found_again_or_its_fate_is_told)
{
    AUTO_FREE char *id = id_of("separate");
    AUTO_FREE char *path = xasprintf("%s/program", scratch);
    AUTO_FREE char *given = xasprintf("%s/given", scratch);
    const struct debug_search search = {OWN_ROOT, (const char *[]){given, NULL}};
    AUTO(binary) struct binary *binary = NULL;

    assert_fails(binary_find(path, id, &search, &binary), "program is gone");
    run("mkfifo %s", path);
    assert_fails(binary_find(path, id, &search, &binary), "not a regular file");
    run("rm %s && cp lld-pie %s", path, path);
    assert_fails(binary_find(path, id, &search, &binary), "replaced by another build");
    run("install -D separate.debug %s/program", given);
    assert_fails(binary_find(path, id, &search, &binary), "replaced by another build");
    run("install -D separate %s/program", given);
    assert_ok(binary_find(path, id, &search, &binary));
    assert_string_equal(binary_id(binary), id);
}

/* Answers every request for a debug file or an executable with those of the fixture "separate". */
static void serve(int listener)
{
    for (;;) {
        AUTO_CLOSE int client = accept(listener, NULL, NULL);
        char request[4096] = "";

        if (read(client, request, sizeof(request) - 1) <= 0)
            continue;

        SCOPED(buffer_free)
        struct buffer file =
            read_fixture(strstr(request, "/debuginfo ") ? "separate.debug" : "separate");
        dprintf(client, "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n", file.size);
        if (write(client, file.data, file.size) < 0)
            _exit(1);
    }
}

static pid_t start_debuginfod(const char *cache)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM, 0);

    require(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 4) == 0);
    require(getsockname(listener, (struct sockaddr *)&address, &size) == 0);

    pid_t server = fork();
    require(server >= 0);
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve(listener);
    }

    AUTO_FREE char *url = xasprintf("http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("DEBUGINFOD_URLS", url, true);
    setenv("DEBUGINFOD_CACHE_PATH", cache, true);
    setenv("no_proxy", "127.0.0.1", true);
    return server;
}

static void remember(void *context, const char *line)
{
    buffer_printf(context, "%s\n", line);
}

SCRATCH_TEST(debuginfod_is_asked_only_when_allowed_and_is_not_trusted)
{
    AUTO_FREE char *id = id_of("separate");
    AUTO_FREE char *cache = xasprintf("%s/cache", scratch);
    SCOPED(buffer_free) struct buffer told = {0};
    const struct debug_search search = {OWN_ROOT, NULL, true, &(struct notifier){remember, &told}};
    AUTO(binary) struct binary *binary = NULL;

    unsetenv("DEBUGINFOD_URLS");
    assert_null(debug_file_find(id, NULL, &search));

    pid_t server = start_debuginfod(cache);
    assert_null(debug_file_find(id, NULL, NO_SEARCH));
    assert_int_equal(access(cache, F_OK), -1);

    assert_ok(binary_find("/gone/program", id, &search, &binary));
    AUTO(binary) struct binary *debug_file = debug_file_find(id, binary, &search);
    assert_non_null(debug_file);
    assert_non_null(strstr(buffer_text(&told), "asking debuginfod for /gone/program\n"));
    assert_null(debug_file_find("0123456789abcdef", NULL, &search));

    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    told.size = 0;
    AUTO(binary) struct binary *cached = debug_file_find(id, NULL, &search);
    assert_non_null(cached);
    assert_string_equal(buffer_text(&told), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(debug_file_is_found_in_each_place_but_only_for_its_build),
        scratch_test(without_a_build_id_the_checksum_decides),
        scratch_test(id_alone_finds_the_debug_file_of_a_binary_that_is_gone),
        scratch_test(binary_is_found_again_or_its_fate_is_told),
        scratch_test(debuginfod_is_asked_only_when_allowed_and_is_not_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
