#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>

struct binary *open_path(const char *path, enum binary_storage storage)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct binary *binary = NULL;

    assert_ok(binary_open_fd(fd, path, storage, &binary));
    return binary;
}

struct binary *open_fixture(const char *name)
{
    AUTO_FREE char *path = xasprintf(FIXTURES_DIR "/%s", name);

    return open_path(path, BINARY_MAPPED);
}

struct buffer read_fixture(const char *name)
{
    AUTO_FREE char *path = xasprintf(FIXTURES_DIR "/%s", name);
    struct buffer content = {0};

    assert_ok(file_read(path, GIB, &content));
    return content;
}

void need_fixture(const char *name, const char *compiler)
{
    char path[4096];

    snprintf(path, sizeof(path), FIXTURES_DIR "/%s", name);
    if (access(path, F_OK) != 0) {
        print_message("%s is not installed\n", compiler);
        skip();
    }
}

char *output_of(const char *format, ...)
{
    AUTO_FREE char *body = NULL;
    struct buffer output = {0};
    va_list arguments;

    va_start(arguments, format);
    require(vasprintf(&body, format, arguments) >= 0);
    va_end(arguments);

    AUTO_FREE char *command = xasprintf("export LC_ALL=C; cd '%s' && %s", FIXTURES_DIR, body);
    FILE *stream = popen(command, "r");
    require(stream);
    for (size_t size; (size = fread(buffer_reserve(&output, 64 * KIB), 1, 64 * KIB, stream));)
        output.size += size;
    if (pclose(stream) != 0)
        fail_msg("failed: %s", command);
    return buffer_text(&output);
}

char *next_line(char **rest)
{
    return *rest && **rest ? strsep(rest, "\n") : NULL;
}

uint64_t address_of(const char *fixture, const char *symbol)
{
    AUTO_FREE char *text = output_of("nm %s | grep ' %s$'", fixture, symbol);

    return strtoull(text, NULL, 16);
}
