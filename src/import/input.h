/* A stream of bytes that is read once, through a window: a file, a pipe, memory, or the decoded
 * form of another stream.
 *
 * Like a cursor, it fails for good and then looks as if it had ended, so a reader need not check
 * each call. Whoever opened it asks input_take_error() afterwards. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define MAX_LINE_BYTES (1 * MIB)
#define MAX_UNPACKED_BYTES (4 * GIB)
#define MAX_HELD_BYTES (512 * MIB) /* of a format that is read whole */

/* Hears how much of a file has been read; `total` is 0 for a pipe. An error fails the stream. */
struct input_monitor {
    struct error *(*tick)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Embedded in each implementation, which sets the first three fields and zeroes the rest. */
struct input {
    /* Gives at most `size` bytes, and none only at the end. NULL if the window holds them all. */
    struct error *(*pull)(struct input *input, uint8_t *out, size_t size, size_t *out_size);
    void (*close)(struct input *input);
    struct input *below; /* what it decodes, and owns; or NULL */

    uint64_t offset; /* of the next byte */
    uint64_t line;   /* the number of the latest one from input_line() */

    /* Between input_read_all() and a decoder that can look ahead. */
    uint64_t refused_past; /* an offset, or 0 */
    uint64_t known_size;   /* the stream has at least this many bytes in all */

    /* Private. */
    struct input *original; /* of a copy, whose monitor it shares */
    struct buffer window;
    size_t start;      /* of the unread bytes in `window` */
    uint64_t reported; /* by input_report() */
    bool ended;
    struct error *error;
};

/* Takes `fd`, and reads from where it stands. `monitor` may be zeroed. */
struct input *input_from_fd(int fd, struct input_monitor monitor);
/* Copies `bytes`. */
struct input *input_from_bytes(struct bytes bytes);

/* A second stream of the same bytes from their start, or NULL unless `input` is a plain file. */
struct input *input_again(struct input *input);

/* A stream of what input_peek() gives. It must not be read once `input` is closed. */
struct input *input_copy_ahead(struct input *input, size_t size);

/* The bytes that are known to follow the position: of a plain file, all of them. */
uint64_t input_left(struct input *input);

void input_close(struct input *input);
DEFINE_AUTO(input, input_close);

/* What is next, without consuming it: at least `size` bytes, unless the stream ends first. They
 * last until the next call that reads. The window grows to `size`, so bound that. */
struct bytes input_peek(struct input *input, size_t size);

/* Moves on by `size` bytes. False if the stream ends first. */
bool input_skip(struct input *input, uint64_t size);

/* The next line, without its LF, CRLF or CR, or NULL at the end. The caller may change its bytes,
 * which a NUL follows. A line of over MAX_LINE_BYTES fails the stream. */
char *input_line(struct input *input, size_t *out_length);

/* Puts all the rest in `out`, which starts empty. Fails with EFBIG past `limit`. */
MUST_CHECK struct error *input_read_all(struct input *input, size_t limit, struct buffer *out);

/* For a decoder that can make much of few bytes: lets the monitor hear that the work goes on, and
 * gives back its error. */
MUST_CHECK struct error *input_tick(struct input *input);

/* For a reader that goes through what input_read_all() gave it: tells the monitor, now and then,
 * how far it has come, and gives back the monitor's error. */
MUST_CHECK struct error *input_report(struct input *input, uint64_t done);

/* For a format whose index comes last: appends up to `size` bytes from `offset` to `out`, and
 * leaves the position alone. Unless the stream is a plain file or memory, the first call moves the
 * rest of it to an unnamed temporary file, and `offset` cannot be behind the position. */
void input_read_at(struct input *input, uint64_t offset, size_t size, struct buffer *out);

/* When the file under the stream last changed, since the Unix epoch; INT64_MAX for a pipe. */
int64_t input_written_ns(struct input *input);

/* Why the stream, or one below it, failed; or NULL. */
MUST_CHECK struct error *input_take_error(struct input *input);
