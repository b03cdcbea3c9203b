/* Whole files, through SQLite. Checksums keep this from the codecs, which have their own targets.
 * Seed it with real recordings. */
#include "store/recording.h"
#include "support/fuzz.h"

static struct error *ignore(struct sink *sink, const struct sample *samples, size_t count)
{
    (void)sink, (void)samples, (void)count;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[] = "/tmp/perch-fuzz-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    AUTO(catalog) struct catalog *catalog = catalog_new();
    AUTO(source) struct source *source = NULL;

    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    error_free(recording_open(path, &source)
                   ?: source_scan(source, &SELECT_EVERYTHING, catalog, &(struct sink){ignore}));
    unlink(path);
    return 0;
}
