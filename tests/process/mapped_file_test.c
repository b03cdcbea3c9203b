#include "process/mapped_file.h"

#include <errno.h>
#include <time.h>

#include "clock/anchor.h"
#include "support/scratch.h"

#define GONE 5000000 /* above any pid that Linux gives out */
#define MAPPED_S (-100)
#define BEFORE_S (-200)
#define SINCE_S (-50)
#define FUTURE_S 3600

/* No call sets a file's ctime, so both times are made up, in seconds from now. */
static time_t modified_s, changed_s;

typeof(file_open_regular) open_as_it_is __asm__("__real_file_open_regular");
typeof(file_open_regular) open_redated __asm__("__wrap_file_open_regular");

int open_redated(int root_fd, const char *path, enum file_links links, struct stat *status)
{
    int fd = open_as_it_is(root_fd, path, links, status);

    if (fd >= 0 && status) {
        status->st_mtime = time(NULL) + modified_s;
        status->st_ctime = time(NULL) + changed_s;
    }
    return fd;
}

static bool opens(time_t mtime_s, time_t ctime_s, bool is_recorded)
{
    SCOPED(roots_free) struct roots roots = {0};
    struct stat file;

    write_file("program", "", 0);
    AUTO_FREE char *path = realpath("program", NULL);
    require(path && stat(path, &file) == 0);
    struct mapping mapping = {0x10000,
                              4096,
                              0,
                              file.st_dev,
                              file.st_ino,
                              .path = path,
                              .time_ns = (monotonic_now_ns() + MAPPED_S * NS_PER_SECOND) ?: 1};

    modified_s = mtime_s;
    changed_s = ctime_s;
    AUTO_CLOSE int fd =
        is_recorded ? mapped_file_open_recorded(&mapping, mapping.time_ns + realtime_offset_ns())
                    : mapped_file_open(&roots, OWN_ROOT_ID, GONE, &mapping, &file);
    assert_true(fd >= 0 || is_recorded || errno == ESTALE);
    return fd >= 0;
}

TEST(a_file_that_was_written_since_it_was_mapped_is_refused)
{
    for (int is_recorded = 0; is_recorded < 2; is_recorded++) {
        assert_true(opens(BEFORE_S, BEFORE_S, is_recorded));
        assert_true(opens(BEFORE_S, SINCE_S, is_recorded));  /* chmod */
        assert_true(opens(FUTURE_S, BEFORE_S, is_recorded)); /* tar, of a fast clock's file */
        assert_false(opens(SINCE_S, SINCE_S, is_recorded));
        assert_false(opens(-1, -1, is_recorded));
        assert_false(opens(FUTURE_S, SINCE_S, is_recorded)); /* cp -p, of a fast clock's file */
    }
}

TEST(a_change_in_the_future_counts_only_against_a_recorded_mapping)
{
    assert_true(opens(FUTURE_S, FUTURE_S, false));
    assert_true(opens(SINCE_S, FUTURE_S, false));
    assert_false(opens(FUTURE_S, FUTURE_S, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_file_that_was_written_since_it_was_mapped_is_refused),
        scratch_test(a_change_in_the_future_counts_only_against_a_recorded_mapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
