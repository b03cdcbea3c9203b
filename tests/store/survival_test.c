/* Killed writers, full disks, and readers beside a writer. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "store/model.h"

#define PATH "a.perch"
#define BATCH 50
#define NOBODY 65534
#define EXIT_SKIP 77

/* In a child, a failed assertion must not carry on into the parent's remaining tests. */
static pid_t fork_child(void)
{
    pid_t child = fork();

    require(child >= 0);
    if (!child)
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    return child;
}

static int exit_code(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static size_t *shared_counter(void)
{
    size_t *counter =
        mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    require(counter != MAP_FAILED);
    return counter;
}

static void write_batches(size_t batches, size_t *flushed)
{
    SCOPED(model_free) struct model model = model_start(PATH, 1);

    while (batches--) {
        assert_ok(model_add(&model, BATCH));
        assert_ok(model_flush(&model));
        *flushed += BATCH;
    }
    assert_ok(recording_finish(model.writer));
}

static void assert_holds_flushed(const struct rows *expected, size_t flushed)
{
    SCOPED(rows_free) struct rows rows = {0};

    assert_ok(rows_read(PATH, &rows));
    assert_true(rows.list.count >= flushed && rows.list.count % BATCH == 0);
    assert_rows_equal(&rows, expected, rows.list.count);
}

/* Root ignores permissions, so it becomes another user. */
static void give_up_writing(void)
{
    const char *const names[] = {PATH, PATH "-wal", PATH "-shm"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        chmod(names[i], 0444);
    assert_int_equal(chmod(".", 0555), 0);
    if (geteuid() == 0)
        assert_int_equal(setuid(NOBODY), 0);
}

static void assert_holds_flushed_without_write_permission(const struct rows *rows, size_t flushed)
{
    pid_t child = fork_child();

    if (!child) {
        give_up_writing();
        assert_holds_flushed(rows, flushed);
        _exit(0);
    }
    int code = exit_code(child);
    assert_int_equal(chmod(".", 0700), 0);
    assert_int_equal(code, 0);
}

/* The allocator's calls are left out: they vary from run to run, and would make the count skip. */
static bool is_entering_a_call(pid_t child)
{
    struct __ptrace_syscall_info info;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof(info), &info) < 0 ||
        info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return false;
    return info.entry.nr != SYS_mmap && info.entry.nr != SYS_munmap && info.entry.nr != SYS_brk &&
           info.entry.nr != SYS_madvise && info.entry.nr != SYS_mprotect;
}

/* Kills a writer as it enters its `calls`th system call. Returns false if it made fewer. */
static bool kill_writer_after(unsigned calls, size_t *flushed)
{
    pid_t child = fork_child();
    int status;

    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(EXIT_SKIP);
        raise(SIGSTOP);
        write_batches(3, flushed);
        _exit(0);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
        if (is_entering_a_call(child) && --calls == 0)
            kill(child, SIGKILL);
        else
            ptrace(PTRACE_SYSCALL, child, NULL,
                   WSTOPSIG(status) & 0x80 || WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status));
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP) {
        print_message("ptrace is not allowed here\n");
        skip();
    }
    assert_true(WIFEXITED(status) ? WEXITSTATUS(status) == 0 : WTERMSIG(status) == SIGKILL);
    return WIFSIGNALED(status);
}

TEST(a_writer_can_be_killed_at_any_system_call)
{
    size_t *flushed = shared_counter();
    bool appeared = false;

    /* Before anything is allocated, because it may skip the test. */
    assert_true(kill_writer_after(1, flushed));

    SCOPED(model_free) struct model expected = model_start(NULL, 1);
    assert_ok(model_add(&expected, 3 * BATCH));
    for (unsigned calls = 2; kill_writer_after(calls, flushed); calls++) {
        appeared |= file_exists(PATH);
        if (file_exists(PATH) || *flushed) {
            assert_holds_flushed(&expected.rows, *flushed);
            assert_holds_flushed_without_write_permission(&expected.rows, *flushed);
            /* The index of the log is only a cache, and copies often leave it out. */
            unlink(PATH "-shm");
            assert_holds_flushed(&expected.rows, *flushed);
            assert_false(file_exists(PATH "-shm"));
        }
        unlink(PATH);
        *flushed = 0;
    }
    assert_true(appeared);
    assert_recording_holds(PATH, &expected.rows, 3 * BATCH);
}

TEST(readers_see_whole_commits_while_another_process_writes)
{
    const size_t batches = 150;
    SCOPED(model_free) struct model expected = model_start(NULL, 1);
    size_t *flushed = shared_counter();
    int status;

    assert_ok(model_add(&expected, batches * BATCH));
    pid_t child = fork_child();
    if (!child) {
        write_batches(batches, flushed);
        _exit(0);
    }
    while (waitpid(child, &status, WNOHANG) == 0)
        if (file_exists(PATH))
            assert_holds_flushed(&expected.rows, *flushed);
    assert_int_equal(status, 0);
    assert_recording_holds(PATH, &expected.rows, batches * BATCH);
}

TEST(an_open_reader_keeps_its_snapshot_and_holds_nothing_up)
{
    SCOPED(model_free) struct model model = model_start(PATH, 1);
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};

    assert_ok(model_add(&model, BATCH));
    assert_ok(model_flush(&model));
    assert_ok(recording_open(PATH, &source));
    assert_true(source->info.unfinished);
    assert_ok(model_add(&model, BATCH));
    assert_ok(recording_finish(model.writer));
    assert_false(file_exists(PATH "-wal") || file_exists(PATH "-shm"));

    assert_ok(rows_scan(source, SELECT_EVERYTHING, &rows));
    assert_rows_equal(&rows, &model.rows, BATCH);
    assert_recording_holds(PATH, &model.rows, 2 * BATCH);
}

TEST(a_reader_that_missed_the_log_follows_moving_pages)
{
    SCOPED(model_free) struct model model = model_start(PATH, 1);
    AUTO(source) struct source *source = NULL;
    SCOPED(rows_free) struct rows rows = {0};

    assert_ok(model_add(&model, 20 * BATCH));
    assert_ok(model_flush(&model));
    /* No log has this name, so the reader sees what it would just before a writer opened one. */
    SCOPED(buffer_free) struct buffer before = read_file(PATH);
    write_file("copy", before.data, before.size);
    assert_ok(recording_open("copy", &source));

    for (int batch = 0; batch < 20; batch++)
        assert_ok(model_add(&model, BATCH) ?: model_flush(&model));
    assert_ok(recording_finish(model.writer));

    /* Vacuuming moves pages for certain, where a writer's rebalancing only might. */
    sqlite3 *db;
    assert_int_equal(sqlite3_open(PATH, &db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA page_size = 1024; VACUUM", NULL, NULL, NULL),
                     SQLITE_OK);
    sqlite3_close(db);

    SCOPED(buffer_free) struct buffer after = read_file(PATH);
    AUTO_CLOSE int fd = open("copy", O_WRONLY);
    assert_int_equal(write(fd, after.data, after.size), after.size);
    assert_ok(rows_scan(source, SELECT_EVERYTHING, &rows));
    assert_rows_equal(&rows, &model.rows, 20 * BATCH);
}

TEST(the_file_alone_is_whole_after_a_flush)
{
    SCOPED(model_free) struct model model = model_start(PATH, 1);

    assert_ok(model_add(&model, BATCH));
    assert_ok(model_flush(&model));

    SCOPED(buffer_free) struct buffer content = read_file(PATH);
    write_file("copy", content.data, content.size);
    assert_recording_holds("copy", &model.rows, BATCH);
    assert_false(file_exists("copy-wal") || file_exists("copy-shm"));
}

static void write_until_full(int expected_code)
{
    SCOPED(model_free) struct model model = model_start(PATH, 1);
    AUTO(error) struct error *error = NULL;
    size_t flushed = 0;

    while (!(error = model_add(&model, BATCH) ?: model_flush(&model)))
        flushed += BATCH;
    assert_non_null(strstr(error->message, "cannot write a.perch: "));
    assert_int_equal(error->code, expected_code);
    assert_non_null(error->hint);
    assert_fails(recording_finish(model.writer), error->message);
    assert_true(flushed > 0);
    assert_holds_flushed(&model.rows, flushed);
    recording_writer_free(TAKE(model.writer));
    assert_holds_flushed(&model.rows, flushed);
}

static struct error *create_empty(void)
{
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(recording_writer) struct recording_writer *writer = NULL;

    return recording_create(PATH, &(struct profile_info){0}, catalog, NULL, &writer);
}

TEST(a_limit_on_file_size_loses_nothing_committed)
{
    for (rlim_t limit = 70000; limit < 200000; limit += 17001) {
        pid_t child = fork_child();

        if (!child) {
            signal(SIGXFSZ, SIG_IGN);
            assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}), 0);
            write_until_full(EFBIG);
            _exit(0);
        }
        assert_int_equal(exit_code(child), 0);
    }
}

TEST(a_full_disk_loses_nothing_committed)
{
    for (int size = 128; size < 200; size += 12) {
        pid_t child = fork_child();

        if (!child) {
            AUTO_FREE char *options = xasprintf("size=%dk", size);

            if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
                mount("tmpfs", *state, "tmpfs", 0, options) < 0 || chdir(*state) < 0)
                _exit(EXIT_SKIP);
            write_until_full(ENOSPC);
            assert_fails(create_empty(), "No space left on device");
            assert_true(file_exists(PATH) && !file_exists(PATH ".1"));
            _exit(0);
        }
        int code = exit_code(child);
        if (code == EXIT_SKIP) {
            print_message("this user cannot mount a tmpfs\n");
            skip();
        }
        assert_int_equal(code, 0);
    }
}

TEST(permissions_are_explained)
{
    SCOPED(model_free) struct model model = model_record(PATH, 1, BATCH);
    pid_t child = fork_child();

    if (!child) {
        struct source *source;

        write_file("secret", "x", 1);
        assert_int_equal(chmod("secret", 0), 0);
        give_up_writing();
        assert_fails(create_empty(), "cannot write a.perch: Permission denied");
        assert_fails(recording_open("secret", &source), "cannot open secret: Permission denied");
        _exit(0);
    }
    int code = exit_code(child);
    assert_int_equal(chmod(".", 0700), 0);
    assert_int_equal(code, 0);
    assert_recording_holds(PATH, &model.rows, BATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_writer_can_be_killed_at_any_system_call),
        scratch_test(readers_see_whole_commits_while_another_process_writes),
        scratch_test(an_open_reader_keeps_its_snapshot_and_holds_nothing_up),
        scratch_test(a_reader_that_missed_the_log_follows_moving_pages),
        scratch_test(the_file_alone_is_whole_after_a_flush),
        scratch_test(a_limit_on_file_size_loses_nothing_committed),
        scratch_test(a_full_disk_loses_nothing_committed),
        scratch_test(permissions_are_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
