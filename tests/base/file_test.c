#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "support/scratch.h"

static void assert_opens(int root_fd, const char *path, char content)
{
    struct stat status;
    AUTO_CLOSE int fd = file_open_regular(root_fd, path, FILE_FOLLOW_LINK, &status);
    char first = 0;

    require(fd >= 0);
    assert_int_equal(read(fd, &first, 1), 1);
    assert_int_equal(first, content);
    assert_int_equal(status.st_size, 1);
    assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
}

static void assert_refused(int root_fd, const char *path, enum file_links links, int code)
{
    assert_int_equal(file_open_regular(root_fd, path, links, NULL), -1);
    assert_int_equal(errno, code);
}

TEST(only_regular_files_are_opened)
{
    write_file("file", "f", 1);
    assert_int_equal(mkfifo("fifo", 0600) | symlink("file", "link") | symlink("fifo", "trap"), 0);

    assert_opens(OWN_ROOT, "file", 'f');
    assert_opens(OWN_ROOT, "link", 'f');
    assert_refused(OWN_ROOT, "link", FILE_REFUSE_LINK, ELOOP);
    assert_refused(OWN_ROOT, "fifo", FILE_FOLLOW_LINK, EINVAL);
    assert_refused(OWN_ROOT, "trap", FILE_FOLLOW_LINK, EINVAL);
    assert_refused(OWN_ROOT, ".", FILE_FOLLOW_LINK, EISDIR);
    assert_refused(OWN_ROOT, "missing", FILE_FOLLOW_LINK, ENOENT);
}

TEST(no_path_leaves_its_root)
{
    AUTO_FREE char *outside = xasprintf("%s/file", (char *)*state);

    assert_int_equal(mkdir("root", 0700), 0);
    write_file("file", "o", 1);
    write_file("root/file", "i", 1);
    assert_int_equal(symlink("/file", "root/absolute") | symlink("../file", "root/relative") |
                         symlink("..", "root/up") | symlink(outside, "root/outside"),
                     0);

    AUTO_CLOSE int root = open("root", O_PATH | O_DIRECTORY);
    assert_opens(root, "/file", 'i');
    assert_opens(root, "/../file", 'i');
    assert_opens(root, "/absolute", 'i');
    assert_opens(root, "/relative", 'i');
    assert_opens(root, "/up/file", 'i');
    assert_refused(root, "/outside", FILE_FOLLOW_LINK, ENOENT);
}

static void refuse_openat2(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {ARRAY_SIZE(filter), filter};

    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(no_path_leaves_its_root_without_openat2)
{
    int status;

    assert_int_equal(mkdir("root", 0700) | mkdir("root/lib", 0700), 0);
    assert_int_equal(symlink("..", "root/up") | symlink("../file", "root/relative"), 0);
    write_file("file", "o", 1);
    write_file("root/lib/file", "i", 1);

    pid_t child = fork();
    if (!child) {
        int root = open("root", O_PATH | O_DIRECTORY);

        setenv("CMOCKA_TEST_ABORT", "1", 1);
        refuse_openat2();
        assert_opens(root, "//lib/./file", 'i');
        assert_refused(root, "/../file", FILE_FOLLOW_LINK, EXDEV);
        assert_refused(root, "/up/file", FILE_FOLLOW_LINK, ENOTDIR);
        assert_refused(root, "/relative", FILE_FOLLOW_LINK, ELOOP);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(reading_appends_up_to_a_limit)
{
    SCOPED(buffer_free) struct buffer content = {0};

    write_file("file", "12345", 5);
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_ok(file_read("file", 5, &content));
    assert_ok(file_read("file", 5, &content));
    assert_string_equal(buffer_text(&content), "1234512345");
    assert_fails(file_read("file", 4, &content), "file is larger than 4 bytes");
    assert_fails(file_read("fifo", 4, &content), "not a regular file");
    assert_fails(file_read("missing", 4, &content), "cannot open missing");
}

TEST(files_in_proc_are_read_though_their_size_is_zero)
{
    SCOPED(buffer_free) struct buffer content = {0};

    assert_int_equal(file_read_number("/proc/self/stat", -1), getpid());
    assert_fails(file_read("/proc/self/stat", 4, &content), "larger than");
}

TEST(numbers_have_a_fallback)
{
    write_file("number", "-1\n", 3);
    write_file("word", "max\n", 4);
    write_file("empty", "", 0);
    assert_int_equal(file_read_number("number", 9), -1);
    assert_int_equal(file_read_number("word", 9), 9);
    assert_int_equal(file_read_number("empty", 9), 9);
    assert_int_equal(file_read_number("missing", 9), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_regular_files_are_opened),
        scratch_test(no_path_leaves_its_root),
        scratch_test(no_path_leaves_its_root_without_openat2),
        scratch_test(reading_appends_up_to_a_limit),
        scratch_test(files_in_proc_are_read_though_their_size_is_zero),
        scratch_test(numbers_have_a_fallback),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
