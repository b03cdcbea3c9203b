/* Where a recording is put, and what happens to the files that were there. */
#include <dirent.h>
#include <limits.h>

#include "store/model.h"

#define PATH "a.perch"

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static void assert_files(const char *expected)
{
    SCOPED(buffer_free) struct buffer names = {0};
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(".", &entries, is_listed, alphasort);

    for (int i = 0; i < count; i++) {
        buffer_printf(&names, "%s%s", i ? " " : "", entries[i]->d_name);
        free(entries[i]);
    }
    assert_string_equal(buffer_text(&names), expected);
}

static void keep_line(void *context, const char *line)
{
    buffer_append_text(context, line);
}

static struct error *create_and_discard(const char *path, const struct notifier *notifier)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    struct recording_writer *writer;

    TRY(recording_create(path, &(struct profile_info){0}, catalog, notifier, &writer));
    recording_discard(writer);
    return NULL;
}

TEST(files_are_private_and_end_as_one)
{
    const char *const names[] = {PATH, PATH "-shm", PATH "-wal"};
    mode_t mask = umask(0);
    SCOPED(model_free) struct model model = model_start(PATH, 0);
    struct stat status;

    umask(mask);
    assert_recording_holds(PATH, &model.rows, 0);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        assert_int_equal(stat(names[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
    assert_ok(model_add(&model, 10));
    assert_ok(recording_finish(model.writer));
    assert_recording_holds(PATH, &model.rows, 10);
    assert_files(PATH);
}

TEST(earlier_files_take_the_first_free_number)
{
    SCOPED(buffer_free) struct buffer line = {0};

    write_file(PATH ".2", "", 0);
    SCOPED(model_free) struct model first = model_record(PATH, 1, 10);
    SCOPED(model_free) struct model second = model_record(PATH, 2, 20);
    SCOPED(model_free) struct model third = model_record(PATH, 3, 30);
    assert_ok(create_and_discard(PATH, &(struct notifier){keep_line, &line}));

    assert_string_equal(buffer_text(&line), "renamed the earlier a.perch to a.perch.4");
    assert_files("a.perch a.perch.1 a.perch.2 a.perch.3");
    assert_recording_holds(PATH ".1", &first.rows, 10);
    assert_recording_holds(PATH ".3", &second.rows, 20);
    assert_recording_holds(PATH, &third.rows, 30);
}

TEST(discarding_leaves_nothing)
{
    assert_ok(create_and_discard(PATH, NULL));
    assert_files("");
}

TEST(a_running_writer_survives_being_renamed)
{
    SCOPED(model_free) struct model first = model_start(PATH, 1);

    assert_ok(model_add(&first, 10));
    assert_ok(model_flush(&first));
    assert_ok(create_and_discard(PATH, NULL));
    assert_files("a.perch a.perch-shm a.perch-wal");

    SCOPED(model_free) struct model second = model_start(PATH, 2);
    assert_files("a.perch a.perch-shm a.perch-wal a.perch.1 a.perch.1-shm a.perch.1-wal");
    assert_ok(model_add(&first, 10));
    assert_ok(recording_finish(first.writer));
    assert_true(file_exists(PATH "-wal"));
    assert_ok(model_add(&second, 5));
    assert_ok(recording_finish(second.writer));
    assert_recording_holds(PATH ".1", &first.rows, 20);
    assert_recording_holds(PATH, &second.rows, 5);
}

TEST(a_stale_log_is_never_applied)
{
    SCOPED(model_free) struct model other = model_start("other", 1);

    assert_ok(model_add(&other, 500));
    assert_ok(model_flush(&other));
    SCOPED(buffer_free) struct buffer log = read_file("other-wal");

    write_file(PATH "-wal", log.data, log.size);
    SCOPED(model_free) struct model first = model_record(PATH, 2, 10);
    assert_recording_holds(PATH, &first.rows, 10);

    /* As if a finished recording had been copied over a killed one. */
    write_file(PATH "-wal", log.data, log.size);
    assert_recording_holds(PATH, &first.rows, 10);
    unlink(PATH "-wal");

    write_file(PATH ".1-wal", log.data, log.size);
    SCOPED(model_free) struct model second = model_record(PATH, 3, 10);
    assert_false(file_exists(PATH ".1-wal"));
}

TEST(bad_outputs_are_refused_and_nothing_moves)
{
    char long_name[NAME_MAX] = {0};

    memset(long_name, 'x', sizeof(long_name) - 1);
    assert_int_equal(mkdir("folder", 0700) | mkfifo("fifo", 0600) | symlink("file", "link"), 0);
    write_file("file", "x", 1);

    assert_fails(create_and_discard("folder", NULL), "cannot write folder: it is a directory");
    assert_fails(create_and_discard("fifo", NULL), "it is a FIFO");
    assert_fails(create_and_discard("link", NULL), "it is a symbolic link");
    assert_fails(create_and_discard("missing/a", NULL), "cannot write missing/a: No such file");
    assert_fails(create_and_discard("missing/", NULL), "No such file");
    assert_fails(create_and_discard("", NULL), "No such file");
    assert_fails(create_and_discard("file/a", NULL), "Not a directory");
    assert_fails(create_and_discard(long_name, NULL), "File name too long");
    assert_files("fifo file folder link");
}

TEST(a_device_is_refused)
{
    if (mknod("device", S_IFCHR | 0600, 0) < 0) {
        print_message("this user cannot make a device node\n");
        skip();
    }
    assert_fails(create_and_discard("device", NULL), "it is a device");
    assert_files("device");
}

TEST(special_names_are_only_names)
{
    const char *const names[] = {":memory:", "file:a?mode=memory", "a#b%41 &c=\xff"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        SCOPED(model_free) struct model model = model_record(names[i], i, 10);
        AUTO_FREE char *absolute = xasprintf("/%s/%s", (char *)*state, names[i]);

        assert_files(names[i]);
        assert_recording_holds(names[i], &model.rows, 10);
        assert_recording_holds(absolute, &model.rows, 10);
        unlink(names[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_are_private_and_end_as_one),
        scratch_test(earlier_files_take_the_first_free_number),
        scratch_test(discarding_leaves_nothing),
        scratch_test(a_running_writer_survives_being_renamed),
        scratch_test(a_stale_log_is_never_applied),
        scratch_test(bad_outputs_are_refused_and_nothing_moves),
        scratch_test(a_device_is_refused),
        scratch_test(special_names_are_only_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
