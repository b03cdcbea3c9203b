#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "import/forecast.h"
#include "import/gzip_size.h"
#include "import/input.h"
#include "import/unpack.h"
#include "import/utf16.h"
#include "support/check.h"
#include "support/random.h"

/* Gives its bytes a few at a time, as a slow pipe does. */
struct trickle {
    struct input input;
    struct cursor rest;
    struct random random;
};

static struct error *pull_trickle(struct input *input, uint8_t *out, size_t size, size_t *out_size)
{
    struct trickle *trickle = container_of(input, struct trickle, input);
    size_t wanted = 1 + random_below(&trickle->random, MIN(size, 7));

    *out_size = MIN(wanted, trickle->rest.left);
    if (*out_size)
        cursor_read(&trickle->rest, out, *out_size);
    return NULL;
}

static void close_trickle(struct input *input)
{
    free(input);
}

static struct input *trickle_of(const void *data, size_t size, uint64_t seed)
{
    struct trickle *trickle = NEW(struct trickle);

    *trickle = (struct trickle){
        {pull_trickle, close_trickle}, cursor_over((struct bytes){data, size}), {seed}};
    return &trickle->input;
}

static void assert_holds(struct input *taken, const char *expected)
{
    AUTO(input) struct input *input = taken;
    SCOPED(buffer_free) struct buffer all = {0};

    assert_ok(input_read_all(input, MIB, &all));
    assert_ok(input_take_error(input));
    assert_string_equal(buffer_text(&all), expected);
}

static void assert_ends_in_error(struct input *taken, const char *cause)
{
    AUTO(input) struct input *input = taken;

    assert_false(input_skip(input, UINT64_MAX));
    assert_fails(input_take_error(input), cause);
}

static void append_gzip(struct buffer *out, const char *text)
{
    z_stream stream = {.next_in = (uint8_t *)text, .avail_in = strlen(text), .avail_out = 4096};

    stream.next_out = buffer_reserve(out, stream.avail_out);
    require(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

TEST(lines_end_in_any_way_however_they_arrive)
{
    static const char text[] = "one\r\ntwo\n\nthree\rfour\r\n\r\nlast";
    static const char *const lines[] = {"one", "two", "", "three", "four", "", "last"};
    size_t length;

    for (uint64_t seed = 0; seed < 100; seed++) {
        AUTO(input) struct input *input = trickle_of(text, strlen(text), seed);

        for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
            const char *line = input_line(input, &length);

            require(line);
            assert_string_equal(line, lines[i]);
            assert_int_equal(length, strlen(lines[i]));
            assert_int_equal(input->line, i + 1);
        }
        assert_null(input_line(input, &length));
    }
}

TEST(a_line_may_have_a_mebibyte_and_no_more)
{
    AUTO_FREE uint8_t *text = xmalloc(2 * MAX_LINE_BYTES + 2);
    size_t length;

    memset(text, 'a', 2 * MAX_LINE_BYTES + 2);
    text[MAX_LINE_BYTES] = '\n';

    AUTO(input)
    struct input *input = input_from_bytes((struct bytes){text, 2 * MAX_LINE_BYTES + 2});
    assert_non_null(input_line(input, &length));
    assert_int_equal(length, MAX_LINE_BYTES);
    assert_null(input_line(input, &length));
    assert_fails(input_take_error(input), "line 2 is longer than 1 MiB");
}

TEST(gzip_members_follow_each_other)
{
    SCOPED(buffer_free) struct buffer packed = {0};

    append_gzip(&packed, "first ");
    append_gzip(&packed, "");
    append_gzip(&packed, "second");
    buffer_append(&packed, "\0\0\0", 4);
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_holds(input_unpacked(trickle_of(packed.data, packed.size, seed), 12),
                     "first second");
    assert_ends_in_error(input_unpacked(input_from_bytes(buffer_bytes(&packed)), 11),
                         "unpacks to more than");
}

/* Runs, repeats at any distance and noise, in any of zlib's ways and with any header. */
static size_t append_random_gzip(struct buffer *out, struct random *random)
{
    size_t size = random_below(random, 1ULL << random_below(random, 18));
    AUTO_FREE uint8_t *text = xmalloc(size);
    uint64_t alphabet = 1 + random_below(random, 256), fields = random_below(random, 16);

    for (size_t at = 0; at < size;) {
        size_t length = random_below(random, 1ULL << random_below(random, 10));
        size_t distance = 1 + random_below(random, 1ULL << random_below(random, 16));

        text[at++] = random_below(random, alphabet);
        for (; length-- && at < size && distance <= at; at++)
            text[at] = text[at - distance];
    }

    z_stream stream = {.next_in = text, .avail_in = size, .avail_out = 2 * size + 256};
    gz_header header = {.extra = fields & 1 ? (uint8_t *)"\0x" : NULL,
                        .extra_len = 2,
                        .name = fields & 2 ? (uint8_t *)"name" : NULL,
                        .comment = fields & 4 ? (uint8_t *)"" : NULL,
                        .hcrc = fields > 7};
    int level = (int)random_below(random, 10), strategy = (int)random_below(random, Z_FIXED + 1);

    stream.next_out = buffer_reserve(out, stream.avail_out);
    require(deflateInit2(&stream, level, Z_DEFLATED, 16 + MAX_WBITS, 4, strategy) == Z_OK);
    require(deflateSetHeader(&stream, &header) == Z_OK);
    require(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
    return size;
}

TEST(gzip_is_measured_exactly_without_unpacking)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        SCOPED(buffer_free) struct buffer packed = {0};
        struct random random = {seed};
        size_t size = append_random_gzip(&packed, &random);

        size += append_random_gzip(&packed, &random);
        AUTO(input) struct input *whole = trickle_of(packed.data, packed.size, seed);
        assert_int_equal(gzip_size(whole, UINT64_MAX), size);

        /* Deflate makes at most 258 bytes of two bits. */
        packed.data[random_below(&random, MIN(packed.size, (size_t)100))] ^= 1 << seed % 8;
        AUTO(input) struct input *damaged = input_from_bytes(buffer_bytes(&packed));
        assert_in_range(gzip_size(damaged, UINT64_MAX), 0, packed.size * 4 * 258);
    }
}

static struct input *file_of(const struct buffer *content)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    require(write(fd, "skip", 4) == 4);
    require(pwrite(fd, content->data, content->size, 4) == (ssize_t)content->size);
    return input_from_fd(fd, (struct input_monitor){0});
}

static struct input *pipe_of(const struct buffer *content)
{
    return trickle_of(content->data, content->size, 1);
}

TEST(a_file_or_pipe_that_unpacks_to_too_much_fails_early_and_no_other_does)
{
    const size_t members = 32, size = members * MIB;
    AUTO_FREE char *text = xcalloc(MIB + 1, 1);

    memset(text, 'a', MIB);
    for (int is_zstd = 0; is_zstd < 2; is_zstd++) {
        SCOPED(buffer_free) struct buffer packed = {0};

        for (size_t i = 0; i < members; i++)
            if (is_zstd)
                packed.size += ZSTD_compress(buffer_reserve(&packed, KIB), KIB, text, MIB, 1);
            else
                append_gzip(&packed, text);

        for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
            __auto_type stream_of = is_pipe ? pipe_of : file_of;

            AUTO(input) struct input *within = input_unpacked(stream_of(&packed), size);
            assert_true(input_skip(within, size));
            assert_false(input_skip(within, 1));
            assert_ok(input_take_error(within));

            AUTO(input) struct input *past = input_unpacked(stream_of(&packed), size - 1);
            assert_false(input_skip(past, size / 4));
            assert_fails(input_take_error(past), "unpacks to more than");

            SCOPED(buffer_free) struct buffer all = {0};
            AUTO(input) struct input *held = input_unpacked(stream_of(&packed), GIB);
            assert_ok(input_read_all(held, size, &all));
            assert_int_equal(all.size, size);

            SCOPED(buffer_free) struct buffer part = {0};
            AUTO(input) struct input *not_held = input_unpacked(stream_of(&packed), GIB);
            assert_fails(input_read_all(not_held, size - 1, &part), "is larger than");
            assert_in_range(part.size, 0, size / 4);
        }
    }
}

TEST(zstd_that_states_too_large_a_size_is_refused_before_its_first_byte)
{
    AUTO_FREE uint8_t *text = xcalloc(MIB, 1);
    uint8_t packed[KIB];
    size_t size = ZSTD_compress(packed, sizeof(packed), text, MIB, 1);

    AUTO(input) struct input *within = input_unpacked(trickle_of(packed, size, 1), MIB);
    assert_true(input_skip(within, MIB));

    AUTO(input) struct input *past = input_unpacked(trickle_of(packed, size, 1), MIB - 1);
    assert_false(input_skip(past, 1));
    assert_fails(input_take_error(past), "unpacks to more than");
}

TEST(zstd_may_have_frames_to_skip_even_at_its_start)
{
    for (uint32_t kind = 0; kind < 16; kind++) {
        SCOPED(buffer_free) struct buffer packed = {0};

        for (int i = 0; i < 2; i++) {
            buffer_append(&packed, (uint32_t[]){ZSTD_MAGIC_SKIPPABLE_START + kind, 4, 77}, 12);
            packed.size += ZSTD_compress(buffer_reserve(&packed, KIB), KIB, "part ", 5, 1);
        }
        assert_holds(input_unpacked(pipe_of(&packed), MIB), "part part ");
        assert_int_equal(measure_packed(pipe_of(&packed), MIB), 10);
    }
}

static struct error *refuse_if(void *is_stopped, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return *(bool *)is_stopped ? error_new("stopped") : NULL;
}

TEST(measuring_what_is_held_of_a_pipe_can_be_stopped)
{
    uint8_t packed[KIB];
    size_t size = ZSTD_compress(packed, sizeof(packed), "text", 4, 1);

    for (int round = 0; round < 2; round++) {
        bool is_stopped = false;
        int ends[2];

        require(pipe(ends) == 0 && write(ends[1], packed, size) > 0 && close(ends[1]) == 0);
        AUTO(input)
        struct input *input =
            input_from_fd(ends[0], (struct input_monitor){refuse_if, &is_stopped});
        struct input *held = forecast_start(input).ahead;

        is_stopped = round;
        assert_int_equal(measure_packed(held, MIB), is_stopped ? 0 : 4);
    }
}

TEST(a_cut_or_damaged_stream_is_an_error)
{
    SCOPED(buffer_free) struct buffer gzip = {0};
    uint8_t zstd[64];
    size_t zstd_size = ZSTD_compress(zstd, sizeof(zstd), "some text", strlen("some text"), 1);

    append_gzip(&gzip, "some text");
    assert_holds(input_unpacked(trickle_of(zstd, zstd_size, 1), MIB), "some text");
    for (size_t size = 4; size < gzip.size; size++)
        assert_ends_in_error(input_unpacked(trickle_of(gzip.data, size, 1), MIB), "ends too soon");
    for (size_t size = 4; size < zstd_size; size++)
        assert_ends_in_error(input_unpacked(trickle_of(zstd, size, 1), MIB), "ends too soon");
    gzip.data[gzip.size - 5] ^= 1;
    assert_ends_in_error(input_unpacked(trickle_of(gzip.data, gzip.size, 1), MIB), "damaged");
}

TEST(utf16_of_either_order_becomes_utf8)
{
    static const uint16_t units[] = {0xfeff, 'm',    'a',    'i',    'n', 0xe9,
                                     0x4e2d, 0xd83d, 0xde00, 0xd800, '!'};
    const char *expected = "main\xc3\xa9\xe4\xb8\xad\xf0\x9f\x98\x80\xef\xbf\xbd!";
    uint8_t bytes[sizeof(units)];

    for (uint64_t seed = 0; seed < 100; seed++) {
        size_t big_endian = seed & 1, skipped = seed & 2; /* the mark */

        for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
            bytes[2 * i + big_endian] = units[i];
            bytes[2 * i + !big_endian] = units[i] >> 8;
        }
        assert_holds(input_as_utf8(trickle_of(bytes + skipped, sizeof(bytes) - skipped, seed)),
                     expected);
    }
    assert_holds(input_as_utf8(trickle_of("\xef\xbb\xbfmain", 7, 1)), "main");
}

TEST(a_pipe_can_be_read_ahead_of_its_position)
{
    struct input *input = trickle_of("0123456789", 10, 1);
    SCOPED(buffer_free) struct buffer read = {0};

    input_skip(input, 2);
    input_read_at(input, 7, 100, &read);
    input_read_at(input, 3, 2, &read);
    input_read_at(input, 50, 2, &read);
    assert_string_equal(buffer_text(&read), "78934");
    assert_int_equal(input->offset, 2);
    assert_holds(input, "23456789");
}

TEST(a_failure_to_read_ahead_is_not_taken_for_the_end)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    AUTO(input)
    struct input *input = input_from_fd(open(path, O_WRONLY), (struct input_monitor){0});
    SCOPED(buffer_free) struct buffer read = {0};

    input_read_at(input, 0, 1, &read);
    assert_fails(input_take_error(input), "cannot read it: Bad file descriptor");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_end_in_any_way_however_they_arrive),
        cmocka_unit_test(a_line_may_have_a_mebibyte_and_no_more),
        cmocka_unit_test(gzip_members_follow_each_other),
        cmocka_unit_test(gzip_is_measured_exactly_without_unpacking),
        cmocka_unit_test(a_file_or_pipe_that_unpacks_to_too_much_fails_early_and_no_other_does),
        cmocka_unit_test(zstd_that_states_too_large_a_size_is_refused_before_its_first_byte),
        cmocka_unit_test(zstd_may_have_frames_to_skip_even_at_its_start),
        cmocka_unit_test(measuring_what_is_held_of_a_pipe_can_be_stopped),
        cmocka_unit_test(a_cut_or_damaged_stream_is_an_error),
        cmocka_unit_test(utf16_of_either_order_becomes_utf8),
        cmocka_unit_test(a_pipe_can_be_read_ahead_of_its_position),
        cmocka_unit_test(a_failure_to_read_ahead_is_not_taken_for_the_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
