/* A private folder for one test to work in. */
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "base/file.h"
#include "support/check.h"

/* A test whose working directory is a new, empty folder, removed afterwards. */
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

static inline int scratch_enter(void **state)
{
    char *path = xasprintf("%s/perch-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static inline int scratch_remove(const char *path, const struct stat *status, int type,
                                 struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    AUTO_FREE char *path = *state;

    return chdir("/") ?: nftw(path, scratch_remove, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void write_file(const char *path, const void *data, size_t size)
{
    /* A new file, because ext4 flushes one that is truncated and rewritten. */
    unlink(path);

    FILE *file = fopen(path, "w");
    require(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static inline struct buffer read_file(const char *path)
{
    struct buffer content = {0};

    assert_ok(file_read(path, GIB, &content));
    return content;
}

static inline bool file_exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}
