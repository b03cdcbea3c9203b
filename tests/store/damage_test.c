/* A file that is not a sound recording is reported, and never misread. */
#include <fcntl.h>

#include "store/model.h"
#include "store/schema.h"

#define PATH "a.perch"

static void assert_refused(const char *path, const char *cause)
{
    struct source *source;
    struct error *error = recording_open(path, &source);

    require(error);
    assert_non_null(error->hint);
    assert_non_null(strstr(error->message, path));
    assert_fails(error, cause);
}

static void run_sql(const char *path, const char *sql)
{
    sqlite3 *db;

    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA synchronous = OFF", NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
}

TEST(each_kind_of_wrong_file_has_its_own_error)
{
    SCOPED(model_free) struct model model = model_record(PATH, 0, 10);

    write_file("empty", "", 0);
    write_file("byte", "x", 1);
    write_file("text", "main;work 12\n", 13);
    assert_int_equal(mkfifo("fifo", 0600) | mkdir("folder", 0700), 0);
    run_sql("foreign", "CREATE TABLE t(x)");
    run_sql(PATH, "PRAGMA user_version = 2");

    assert_refused("missing", "No such file");
    assert_refused("empty", "is empty");
    assert_refused("byte", "is not a Perch recording");
    assert_refused("text", "is not a Perch recording");
    assert_refused("fifo", "is not a regular file");
    assert_refused("folder", "is a directory");
    assert_refused("foreign", "another program's SQLite database");
    assert_refused(PATH, "format 2 is newer");
}

TEST(a_cut_at_any_length_is_caught_on_opening)
{
    SCOPED(model_free) struct model model = model_record(PATH, 0, 300);
    struct stat status;

    assert_int_equal(stat(PATH, &status), 0);
    for (off_t size = status.st_size - 1; size > 0; size--) {
        assert_int_equal(truncate(PATH, size), 0);
        assert_refused(PATH, "is cut short");
    }
}

TEST(a_cut_is_caught_beside_a_log)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);

    assert_ok(model_add(&model, 3000));
    assert_ok(model_flush(&model));
    assert_ok(model_flush(&model));

    SCOPED(buffer_free) struct buffer file = read_file(PATH), log = read_file(PATH "-wal");
    write_file("copy", file.data, file.size / 2);
    write_file("copy-wal", log.data, log.size);
    assert_refused("copy", "is cut short");
}

TEST(a_cut_or_damaged_log_is_passed_over)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);

    assert_ok(model_add(&model, 10));
    assert_ok(model_flush(&model));

    SCOPED(buffer_free) struct buffer file = read_file(PATH), log = read_file(PATH "-wal");
    write_file("copy", file.data, file.size);
    write_file("copy-shm", "", 0);
    /* Its header is 32 bytes, and a frame's header is 24. */
    for (size_t offset = 0; offset < 64; offset++) {
        write_file("copy-wal", log.data, offset);
        assert_recording_holds("copy", &model.rows, 10);
        log.data[offset] ^= 1;
        write_file("copy-wal", log.data, log.size);
        assert_recording_holds("copy", &model.rows, 10);
        log.data[offset] ^= 1;
    }
}

TEST(a_changed_byte_is_harmless_or_reported)
{
    SCOPED(model_free) struct model model = model_record(PATH, 0, 40);
    SCOPED(buffer_free) struct buffer file = read_file(PATH);
    AUTO_CLOSE int fd = open(PATH, O_WRONLY);
    AUTO(source) struct source *sound = NULL;
    size_t reported = 0;

    assert_ok(recording_open(PATH, &sound));
    for (size_t offset = 0; offset < file.size; offset++) {
        uint8_t changed = file.data[offset] ^ (1 + random_below(&model.random, 255));
        AUTO(source) struct source *source = NULL;
        SCOPED(rows_free) struct rows rows = {0};

        assert_int_equal(pwrite(fd, &changed, 1, offset), 1);
        AUTO(error)
        struct error *error =
            recording_open(PATH, &source) ?: rows_scan(source, SELECT_EVERYTHING, &rows);
        if (error) {
            assert_true(error->hint && strstr(error->message, PATH));
            reported++;
        } else {
            assert_rows_equal(&rows, &model.rows, 40);
            assert_int_equal(source->info.samples, sound->info.samples);
            assert_int_equal(source->info.start_ns, sound->info.start_ns);
        }
        assert_int_equal(pwrite(fd, &file.data[offset], 1, offset), 1);
    }
    assert_true(reported > 1000);
}

TEST(edits_that_sqlite_accepts_are_reported)
{
    const char *const edits[][2] = {
        {"DELETE FROM chunk WHERE id = 0", "chunk 0 is missing"},
        {"DELETE FROM chunk WHERE id = 2", "chunk 2 is missing"},
        {"DELETE FROM chunk WHERE id = (SELECT max(id) FROM chunk)", "is missing"},
        {"UPDATE chunk SET kind = 9 WHERE kind = 2", "list of chunks"},
        {"UPDATE chunk SET last_ns = first_ns WHERE kind = 2", "list of chunks"},
        {"UPDATE chunk SET size = 1 << 40 WHERE id = 0", "larger than a chunk can be"},
        {"UPDATE chunk SET data = NULL WHERE id = 0", "checksum is wrong"},
        {"DROP TABLE chunk", "no table of chunks"},
        {"ALTER TABLE chunk RENAME TO t; CREATE VIEW chunk AS SELECT * FROM t", "no table"},
        {"PRAGMA user_version = 0", "no format version"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
        SCOPED(model_free) struct model model = model_record(PATH, 0, 10);

        run_sql(PATH, edits[i][0]);
        assert_refused(PATH, edits[i][1]);
    }
}

TEST(a_time_selection_does_not_read_other_chunks)
{
    SCOPED(model_free) struct model model = model_start(PATH, 0);
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};
    struct selection early = SELECT_EVERYTHING;

    assert_ok(model_add(&model, 10));
    assert_ok(model_flush(&model));
    early.until_ns = model.now_ns + model.offset_ns + 1;
    model.now_ns += NS_PER_SECOND;
    assert_ok(model_add(&model, 10));
    assert_ok(recording_finish(model.writer));
    run_sql(PATH, "UPDATE chunk SET data = x'00' WHERE id > 3");

    assert_ok(recording_open(PATH, &source));
    assert_ok(rows_scan(source, early, &rows));
    assert_rows_equal(&rows, &model.rows, 10);
    assert_fails(rows_scan(source, SELECT_EVERYTHING, &rows), "corrupt: chunk 4: its checksum");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_kind_of_wrong_file_has_its_own_error),
        scratch_test(a_cut_at_any_length_is_caught_on_opening),
        scratch_test(a_cut_is_caught_beside_a_log),
        scratch_test(a_cut_or_damaged_log_is_passed_over),
        scratch_test(a_changed_byte_is_harmless_or_reported),
        scratch_test(edits_that_sqlite_accepts_are_reported),
        scratch_test(a_time_selection_does_not_read_other_chunks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
