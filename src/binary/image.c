#include "binary/image.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MAX_COPY_SIZE GIB

static void replace_missing_page(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    uintptr_t page_size = getpagesize();
    void *page = (void *)((uintptr_t)info->si_addr & -page_size);
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;

    (void)context;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, flags, -1, 0) == MAP_FAILED) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
    errno = saved_errno;
}

/* Repeating this costs one short system call, and saves a global that says it was done. */
static void survive_truncation(void)
{
    struct sigaction action = {.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO};

    sigaction(SIGBUS, &action, NULL);
}

static struct error *file_size(int fd, const char *path, size_t *out)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_from_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    if (status.st_size == 0)
        return error_new("%s is empty, not an ELF file", path);
    *out = status.st_size;
    return NULL;
}

struct error *image_map(int fd, const char *path, struct image *out)
{
    size_t size = 0;

    TRY(file_size(fd, path, &size));
    survive_truncation();

    /* The file covers all but the last page of this, which stays zero. */
    size_t mapped_size = size + getpagesize();
    void *data = mmap(NULL, mapped_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return error_from_errno("cannot map %s", path);
    if (mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        struct error *error = error_from_errno("cannot map %s", path);

        munmap(data, mapped_size);
        return error;
    }
    *out = (struct image){{data, size}, mapped_size};
    return NULL;
}

struct error *image_read(int fd, const char *path, struct image *out)
{
    size_t size = 0;

    TRY(file_size(fd, path, &size));
    AUTO_FREE uint8_t *data = size <= MAX_COPY_SIZE ? malloc(size + 1) : NULL;
    if (!data)
        return error_with_code(error_new("%s is too large to read into memory", path), EFBIG);

    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(fd, data + done, size - done, done));

        if (count < 0)
            return error_from_errno("cannot read %s", path);
        if (count == 0)
            return error_new("%s was truncated while it was being read", path);
        done += count;
    }
    data[size] = 0;
    *out = (struct image){{TAKE(data), size}};
    return NULL;
}

struct image image_copy(struct bytes bytes)
{
    uint8_t *data = xmalloc(bytes.size + 1);

    if (bytes.size)
        memcpy(data, bytes.data, bytes.size);
    data[bytes.size] = 0;
    return (struct image){{data, bytes.size}};
}

void image_free(struct image *image)
{
    if (image->mapped_size)
        munmap((void *)image->bytes.data, image->mapped_size);
    else
        free((void *)image->bytes.data);
    *image = (struct image){0};
}

void image_trim(const struct image *image)
{
    if (image->mapped_size)
        madvise((void *)image->bytes.data, image->mapped_size, MADV_DONTNEED);
}
