#include "import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>

/* Large enough to make system calls rare, and small enough to stay in the cache. */
#define PULL_BYTES (256 * KIB)

struct file_input {
    struct input input;
    int fd;
    struct input_monitor monitor;
    uint64_t done, total;
    bool seekable;
    bool is_second; /* another stream is moving the descriptor's offset */
    int64_t origin; /* the file offset of the stream's offset 0 */
};

static struct error *tick(const struct file_input *file)
{
    const struct input_monitor *monitor = &file->monitor;

    return monitor->tick ? monitor->tick(monitor->context, file->done, file->total) : NULL;
}

static struct error *pull_file(struct input *input, uint8_t *out, size_t size, size_t *out_size)
{
    struct file_input *file = container_of(input, struct file_input, input);

    for (;;) {
        TRY(tick(file));

        ssize_t got = file->is_second ? pread(file->fd, out, size, file->origin + file->done)
                                      : read(file->fd, out, size);
        if (got >= 0) {
            file->done += got;
            *out_size = got;
            return NULL;
        }
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = file->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return error_from_errno("cannot read it");
    }
}

static void close_file(struct input *input)
{
    struct file_input *file = container_of(input, struct file_input, input);

    close(file->fd);
    free(file);
}

struct input *input_from_fd(int fd, struct input_monitor monitor)
{
    struct file_input *file = NEW(struct file_input);
    struct stat status;

    *file = (struct file_input){{pull_file, close_file}, fd, monitor};
    file->origin = lseek(fd, 0, SEEK_CUR);
    file->seekable = file->origin >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (file->seekable)
        file->total = MAX(status.st_size - file->origin, 0);
    return &file->input;
}

static const struct file_input *plain_file(struct input *input)
{
    const struct file_input *file =
        input->pull == pull_file ? container_of(input, struct file_input, input) : NULL;

    return file && file->seekable ? file : NULL;
}

struct input *input_again(struct input *input)
{
    const struct file_input *first = plain_file(input);
    int fd = first ? fcntl(first->fd, F_DUPFD_CLOEXEC, 0) : -1;

    if (fd < 0)
        return NULL;

    struct file_input *file = xmemdup(first, sizeof(*first));
    file->input = (struct input){pull_file, close_file};
    file->fd = fd;
    file->done = 0;
    file->is_second = true;
    return &file->input;
}

uint64_t input_left(struct input *input)
{
    const struct file_input *file = plain_file(input);
    uint64_t size = file ? file->total : input->known_size;

    return size > input->offset ? size - input->offset : 0;
}

static void close_memory(struct input *input)
{
    free(input);
}

struct input *input_from_bytes(struct bytes bytes)
{
    struct input *input = NEW(struct input);

    *input = (struct input){.close = close_memory, .ended = true};
    buffer_append(&input->window, bytes.data, bytes.size);
    buffer_reserve(&input->window, 1);
    return input;
}

struct input *input_copy_ahead(struct input *input, size_t size)
{
    struct input *copy = input_from_bytes(input_peek(input, size));

    copy->original = input;
    return copy;
}

void input_close(struct input *input)
{
    while (input) {
        struct input *below = input->below;

        buffer_free(&input->window);
        error_free(input->error);
        input->close(input);
        input = below;
    }
}

/* Takes `error`, and keeps it if it is the first. */
static void input_fail(struct input *input, struct error *error)
{
    if (input->error)
        error_free(error);
    else
        input->error = error;
    input->ended = true;
    input->start = input->window.size;
}

struct error *input_take_error(struct input *input)
{
    struct error *cause = NULL;

    /* A failure below is the cause of those above it. */
    for (; input; input = input->below)
        if (input->error) {
            error_free(cause);
            cause = TAKE(input->error);
        }
    return cause;
}

static struct bytes unread(const struct input *input)
{
    size_t size = input->window.size - input->start;

    return size ? (struct bytes){input->window.data + input->start, size} : (struct bytes){0};
}

static void pull_more(struct input *input)
{
    struct buffer *window = &input->window;
    size_t size = 0;

    if (input->start) {
        window->size -= input->start;
        memmove(window->data, window->data + input->start, window->size);
        input->start = 0;
    }

    /* The spare byte is for the NUL after a last line. */
    uint8_t *room = buffer_reserve(window, PULL_BYTES + 1);
    struct error *error = input->pull(input, room, PULL_BYTES, &size);
    window->size += size;
    input->ended = !size;
    if (error)
        input_fail(input, error);
}

struct bytes input_peek(struct input *input, size_t size)
{
    while (unlikely(input->window.size - input->start < size) && !input->ended)
        pull_more(input);
    return unread(input);
}

bool input_skip(struct input *input, uint64_t size)
{
    while (size) {
        size_t step = input_peek(input, 1).size;

        if (!step)
            return false;
        step = MIN(step, size);
        input->start += step;
        input->offset += step;
        size -= step;
    }
    return true;
}

/* The length of the first line, or all of `bytes`. It searches in short steps, or a file with only
 * one of the two characters would be searched to the window's end for the other, on every line. */
static size_t find_line_end(struct bytes bytes, size_t from)
{
    const size_t step = 256;

    for (; from < bytes.size; from += step) {
        const uint8_t *start = bytes.data + from;
        size_t size = MIN(step, bytes.size - from);
        const uint8_t *feed = memchr(start, '\n', size);
        const uint8_t *end = memchr(start, '\r', feed ? (size_t)(feed - start) : size) ?: feed;

        if (end)
            return end - bytes.data;
    }
    return bytes.size;
}

char *input_line(struct input *input, size_t *out_length)
{
    struct bytes bytes;
    size_t length = 0;

    /* One byte past the end is needed too, to tell CRLF from CR. */
    do {
        bytes = input_peek(input, length + 2);
        length = find_line_end(bytes, length);
    } while (length + 2 > bytes.size && !input->ended && length <= MAX_LINE_BYTES);
    if (!bytes.size)
        return NULL;
    input->line++;
    if (length > MAX_LINE_BYTES) {
        input_fail(input, error_with_hint(error_new("line %" PRIu64 " is longer than %d MiB",
                                                    input->line, (int)(MAX_LINE_BYTES / MIB)),
                                          "shorten that line, or remove it"));
        return NULL;
    }

    char *line = (char *)input->window.data + input->start;
    bool is_crlf = length + 2 <= bytes.size && line[length] == '\r' && line[length + 1] == '\n';
    input_skip(input, MIN(length + 1 + is_crlf, bytes.size));
    line[length] = '\0';
    *out_length = length;
    return line;
}

struct error *input_read_all(struct input *input, size_t limit, struct buffer *out)
{
    input->refused_past = input->offset + limit;
    for (struct bytes bytes; (bytes = input_peek(input, 1)).size;) {
        if (MAX(bytes.size, input_left(input)) > limit - out->size)
            return error_with_hint(
                error_with_code(error_new("it is larger than %d MiB", (int)(limit / MIB)), EFBIG),
                "record for a shorter time, or use a format that is read as a stream, such as "
                "folded stacks");
        /* One last step, since growing by half could go far past the limit. */
        if (out->size > limit / 2 && out->capacity < limit)
            out->data = xreallocarray(out->data, out->capacity = limit, 1);
        buffer_append(out, bytes.data, bytes.size);
        input_skip(input, bytes.size);
    }
    return NULL;
}

/* The file or pipe at the bottom, or NULL for memory. */
static const struct file_input *file_under(struct input *input)
{
    while (input->below || input->original)
        input = input->below ?: input->original;
    return input->close == close_file ? container_of(input, struct file_input, input) : NULL;
}

struct error *input_tick(struct input *input)
{
    const struct file_input *file = file_under(input);

    return file ? tick(file) : NULL;
}

struct error *input_report(struct input *input, uint64_t done)
{
    if (done / PULL_BYTES == input->reported / PULL_BYTES)
        return NULL;
    input->reported = done;

    const struct file_input *file = file_under(input);
    return file && file->monitor.tick
               ? file->monitor.tick(file->monitor.context, done, input->offset)
               : NULL;
}

int64_t input_written_ns(struct input *input)
{
    const struct file_input *file = file_under(input);
    struct stat status;

    if (!file || !file->seekable || fstat(file->fd, &status) < 0 || status.st_mtime < 0 ||
        status.st_mtime >= INT64_MAX / NS_PER_SECOND)
        return INT64_MAX;
    return status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec;
}

static struct error *write_rest(struct input *input, int fd)
{
    for (struct bytes bytes; (bytes = input_peek(input, 1)).size;) {
        ssize_t written = write(fd, bytes.data, bytes.size);

        if (written < 0 && errno != EINTR)
            return error_from_errno("cannot write a temporary copy");
        input_skip(input, MAX(written, 0));
    }
    return NULL;
}

static struct error *pull_below(struct input *input, uint8_t *out, size_t size, size_t *out_size)
{
    return input->below->pull(input->below, out, size, out_size);
}

/* Puts a temporary file with the rest of the stream in place of where it came from. */
static struct error *spool(struct input *input)
{
    const char *folder = getenv("TMPDIR") ?: "/tmp";
    AUTO_FREE char *path = xasprintf("%s/perch-XXXXXX", folder);
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    uint64_t offset = input->offset;

    if (fd < 0 || unlink(path) < 0)
        return error_from_errno("cannot make a temporary copy in %s", folder);
    TRY(write_rest(input, fd));
    TRY(input_take_error(input));
    lseek(fd, 0, SEEK_SET);

    const struct file_input *file = file_under(input);
    struct input_monitor monitor = file ? file->monitor : (struct input_monitor){0};
    input_close(input->below);
    input->below = input_from_fd(TAKE_FD(fd), monitor);
    container_of(input->below, struct file_input, input)->origin = -(int64_t)offset;
    input->pull = pull_below;
    input->offset = offset;
    input->ended = false;
    return NULL;
}

static const struct file_input *seekable_file(struct input *input)
{
    return plain_file(input->pull == pull_below ? input->below : input);
}

void input_read_at(struct input *input, uint64_t offset, size_t size, struct buffer *out)
{
    if (!input->pull) {
        if (offset < input->window.size)
            buffer_append(out, input->window.data + offset, MIN(size, input->window.size - offset));
        return;
    }

    struct error *error = input->error || seekable_file(input) ? NULL : spool(input);
    if (error)
        input_fail(input, error->hint ? error
                                      : error_with_hint(error, "name the plain file with -i, or "
                                                               "set TMPDIR to a folder with room"));
    if (input->error || offset > INT64_MAX / 2)
        return;

    const struct file_input *file = seekable_file(input);
    while (size) {
        size_t step = MIN(size, PULL_BYTES);
        ssize_t got = pread(file->fd, buffer_reserve(out, step), step, file->origin + offset);

        /* EINVAL is for an offset that no file can have, which is the caller's to explain. */
        if (got < 0 && errno != EINVAL)
            input_fail(input, error_from_errno("cannot read it"));
        if (got <= 0)
            return;
        out->size += got;
        offset += got;
        size -= got;
    }
}
