#include "store/chunk_input.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "store/schema.h"

/* A writer locks the file only for a moment, as it finishes. */
#define WAIT_FOR_WRITER_MS 2000
#define RETRIES 2

/* A connection that cannot write to the log's index gets SQLITE_READONLY, where another would wait,
 * if it starts to read just as the writer is updating that. */
#define PATIENTLY(call)                                                                \
    ({                                                                                 \
        int status_;                                                                   \
        for (int waited_ms_ = 0;                                                       \
             (status_ = (call)) == SQLITE_READONLY && waited_ms_ < WAIT_FOR_WRITER_MS; \
             waited_ms_++)                                                             \
            sqlite3_sleep(1);                                                          \
        status_;                                                                       \
    })

#define SQLITE_MAGIC "SQLite format 3"
#define HINT_NOT_A_RECORDING "give a file written by `perch record`"
#define HINT_DAMAGED "copy it again from where it was made, or record again"

struct chunk_input {
    char *path;
    bool changing; /* a writer may have been at work when it was opened */
    sqlite3 *db;
    sqlite3_stmt *select_data;
    struct chunk_packer packer;
    VECTOR(struct chunk_header) headers;
};

/* What the first 100 bytes of an SQLite file say. */
struct file_header {
    bool logged;   /* it is in WAL mode */
    bool uses_log; /* and has a log */
    uint64_t size, stated_size;
};

static struct error *corrupt(const struct chunk_input *input, struct error *cause)
{
    return error_with_hint(error_wrap(cause, "%s is corrupt", input->path), HINT_DAMAGED);
}

static struct error *cut_short(const struct chunk_input *input, uint64_t size)
{
    return error_with_hint(
        error_new("%s is cut short: it ends after %" PRIu64 " bytes", input->path, size),
        HINT_DAMAGED);
}

static struct error *cannot_open(const char *path, int code)
{
    errno = code;
    struct error *error = error_from_errno("cannot open %s", path);

    if (code == ENOENT)
        return error_with_hint(error, "check the path, or make a recording with `perch record`");
    if (code == EACCES)
        return error_with_hint(error, "a recording is private to the user who made it: read it as "
                                      "that user, or change its owner");
    return error_with_hint(error, "check the path, and the disk that it is on");
}

static struct error *check(const struct chunk_input *input, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return NULL;
    if (schema_errno(input->db))
        return cannot_open(input->path, schema_errno(input->db));
    if (status == SQLITE_BUSY || status == SQLITE_READONLY || status == SQLITE_PROTOCOL)
        return error_with_hint(error_new("%s is locked", input->path),
                               "try again, or close the program that has it open");
    /* Not sqlite3_errmsg(), which quotes text from the file. */
    return corrupt(input, error_new("SQLite cannot read it (%s)", sqlite3_errstr(status)));
}

static struct error *execute(const struct chunk_input *input, const char *sql)
{
    return check(input, PATIENTLY(sqlite3_exec(input->db, sql, NULL, NULL, NULL)));
}

static struct error *prepare(const struct chunk_input *input, const char *sql, sqlite3_stmt **out)
{
    return check(input, PATIENTLY(sqlite3_prepare_v2(input->db, sql, -1, out, NULL)));
}

static void disconnect(struct chunk_input *input)
{
    sqlite3_finalize(TAKE(input->select_data));
    sqlite3_close(TAKE(input->db));
}

static struct error *connect(struct chunk_input *input, const char *parameters)
{
    disconnect(input);
    TRY(check(input, schema_open(input->path, parameters, SQLITE_OPEN_READONLY, &input->db)));
    sqlite3_db_config(input->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(input->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(input->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(input->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(input->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(input->db, NULL);
    sqlite3_limit(input->db, SQLITE_LIMIT_LENGTH, 2 * MAX_CHUNK_BYTES);
    sqlite3_limit(input->db, SQLITE_LIMIT_SQL_LENGTH, 4 * KIB);
    sqlite3_busy_timeout(input->db, WAIT_FOR_WRITER_MS);
    return NULL;
}

static struct error *check_type(const char *path, uint64_t *out_size)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return cannot_open(path, errno);
    if (!S_ISREG(status.st_mode))
        return error_with_hint(
            error_new("%s is %s", path,
                      S_ISDIR(status.st_mode) ? "a directory" : "not a regular file"),
            HINT_NOT_A_RECORDING);
    if (!status.st_size)
        return error_with_hint(error_new("%s is empty", path), HINT_NOT_A_RECORDING);
    *out_size = status.st_size;
    return NULL;
}

static uint32_t big_endian_at(const uint8_t *bytes, size_t offset)
{
    uint32_t value;

    memcpy(&value, bytes + offset, sizeof(value));
    return be32toh(value);
}

/* Reads through SQLite's descriptor: closing one of our own would drop the POSIX locks of a writer
 * in this process. */
static struct error *read_file_header(const struct chunk_input *input, struct file_header *out)
{
    uint8_t bytes[100];
    sqlite3_file *file;
    sqlite3_int64 size;

    TRY(check(input, sqlite3_file_control(input->db, "main", SQLITE_FCNTL_FILE_POINTER, &file)));
    int status = file->pMethods->xRead(file, bytes, sizeof(bytes), 0);
    if ((status != SQLITE_OK && status != SQLITE_IOERR_SHORT_READ) ||
        file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return cannot_open(input->path, EIO);

    /* SQLite reports a file of one byte as empty. */
    out->size = MAX(size, 1);
    if (memcmp(bytes, SQLITE_MAGIC, MIN(out->size, sizeof(SQLITE_MAGIC))) != 0)
        return error_with_hint(error_new("%s is not a Perch recording", input->path),
                               HINT_NOT_A_RECORDING);
    if (out->size < sizeof(bytes))
        return cut_short(input, out->size);
    if (big_endian_at(bytes, 68) != APPLICATION_ID)
        return error_with_hint(
            error_new("%s is another program's SQLite database, not a recording", input->path),
            HINT_NOT_A_RECORDING);

    uint32_t version = big_endian_at(bytes, 60);
    if (version > FORMAT_VERSION)
        return error_with_hint(error_new("%s: format %" PRIu32 " is newer than this build reads",
                                         input->path, version),
                               "upgrade perch");
    if (!version)
        return corrupt(input, error_new("it has no format version"));
    out->logged = bytes[18] == 2;
    out->stated_size = (uint64_t)(big_endian_at(bytes, 16) >> 16) * big_endian_at(bytes, 28);
    return NULL;
}

/* The type bits of a side file's mode, or 0 if there is none. */
static mode_t side_file_type(const struct chunk_input *input, const char *suffix)
{
    AUTO_FREE char *path = xasprintf("%s%s", sqlite3_db_filename(input->db, "main"), suffix);
    struct stat status;

    return lstat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

/* Perch never makes a rollback journal, and SQLite would block on one that was a FIFO. */
static bool has_log(const struct chunk_input *input)
{
    return side_file_type(input, "-wal") == S_IFREG && !side_file_type(input, "-journal");
}

/* Whether a running writer keeps the log's index, in the -shm file, up to date. */
static bool has_live_index(const struct chunk_input *input)
{
    const int region_size = 32 * KIB;
    sqlite3_file *file;
    volatile void *region;

    if (side_file_type(input, "-shm") != S_IFREG ||
        sqlite3_file_control(input->db, "main", SQLITE_FCNTL_FILE_POINTER, &file) != SQLITE_OK)
        return false;

    int status = file->pMethods->xShmMap(file, 0, region_size, false, &region);
    file->pMethods->xShmUnmap(file, false);
    return status == SQLITE_OK || status == SQLITE_READONLY;
}

/* Neither way needs write permission, or creates a file. */
static struct error *connect_with_log(struct chunk_input *input)
{
    TRY(connect(input, "readonly_shm=1"));
    if (has_live_index(input))
        return NULL;

    /* With no writer, the index can live in memory, without locks. SQLite's own fallback spins for
     * ten seconds and then fails on a log that has a header but no valid frame. */
    TRY(connect(input, "vfs=unix-none"));
    return execute(input, "PRAGMA locking_mode = EXCLUSIVE");
}

/* Anything but our own table could make a SELECT compute whatever the file's author liked. */
static struct error *check_schema(const struct chunk_input *input)
{
    AUTO(sqlite3_stmt) sqlite3_stmt *select = NULL;

    TRY(prepare(input, "SELECT sql = ? FROM sqlite_schema WHERE name = 'chunk' COLLATE NOCASE",
                &select));
    sqlite3_bind_text(select, 1, CHUNK_TABLE_SQL, -1, SQLITE_STATIC);

    int status = PATIENTLY(sqlite3_step(select));
    TRY(check(input, status));
    if (status != SQLITE_ROW || !sqlite3_column_int(select, 0))
        return corrupt(input, error_new("it has no table of chunks"));
    return NULL;
}

static struct error *next_header(const struct chunk_input *input, sqlite3_stmt *select,
                                 int64_t expected_id, struct chunk_header *out)
{
    int status = PATIENTLY(sqlite3_step(select));

    TRY(check(input, status));
    if (status != SQLITE_ROW || sqlite3_column_int64(select, 0) != expected_id)
        return corrupt(input, error_new("chunk %" PRId64 " is missing", expected_id));
    *out = (struct chunk_header){
        .id = expected_id,
        .kind = sqlite3_column_int64(select, 1),
        .segment = sqlite3_column_int64(select, 2),
        .first_ns = sqlite3_column_int64(select, 3),
        .last_ns = sqlite3_column_int64(select, 4),
        .size = sqlite3_column_int64(select, 5),
        .checksum = sqlite3_column_int64(select, 6),
    };
    return NULL;
}

static struct error *unpack_row(struct chunk_input *input, const struct chunk_header *header,
                                struct bytes *out)
{
    int status = PATIENTLY(sqlite3_step(input->select_data));

    TRY(check(input, status));
    if (status != SQLITE_ROW)
        return corrupt(input, error_new("chunk %" PRId64 " is missing", header->id));

    struct bytes packed = {.data = sqlite3_column_blob(input->select_data, 0)};
    packed.size = sqlite3_column_bytes(input->select_data, 0);
    return chunk_input_blame(input, header, chunk_unpack(&input->packer, header, packed, out));
}

static struct error *read_chunk(struct chunk_input *input, const struct chunk_header *header,
                                struct bytes *out)
{
    sqlite3_bind_int64(input->select_data, 1, header->id);

    struct error *error = unpack_row(input, header, out);
    sqlite3_reset(input->select_data);
    return error;
}

static struct error *prepare_to_read(struct chunk_input *input)
{
    TRY(execute(input, "PRAGMA cell_size_check = ON; PRAGMA cache_size = 64"));
    TRY(check_schema(input));
    return prepare(input, "SELECT data FROM chunk WHERE id = ?", &input->select_data);
}

/* The open statement keeps the summary and the headers within one snapshot. */
static struct error *read_index(struct chunk_input *input, struct summary *summary)
{
    AUTO(sqlite3_stmt) sqlite3_stmt *select = NULL;
    struct chunk_header header = {0};
    struct bytes body = {0};
    uint64_t hash = 0;

    TRY(prepare_to_read(input));
    TRY(prepare(
        input, "SELECT id, kind, segment, first_ns, last_ns, size, checksum FROM chunk ORDER BY id",
        &select));

    TRY(next_header(input, select, 0, &header));
    TRY(read_chunk(input, &header, &body));
    TRY(chunk_input_blame(input, &header, summary_decode(body, summary)));
    while (input->headers.count < summary->chunk_count) {
        TRY(next_header(input, select, header.id + 1, &header));
        hash = chunk_header_hash(hash, &header);
        vector_push(&input->headers, header);
    }
    if (hash != summary->index_hash)
        return corrupt(input, error_new("its list of chunks does not match its checksum"));
    return NULL;
}

static struct error *read_everything(struct chunk_input *input, struct summary *summary)
{
    struct bytes body = {0};

    TRY(read_index(input, summary));
    vector_for_each (header, &input->headers)
        TRY(read_chunk(input, header, &body));
    return NULL;
}

static struct error *attach(struct chunk_input *input, struct file_header *file)
{
    uint64_t earlier_size = 0;

    *file = (struct file_header){0};
    TRY(check_type(input->path, &earlier_size));
    /* As immutable, SQLite takes no locks and ignores side files, stale ones among them. */
    TRY(connect(input, "immutable=1"));
    TRY(read_file_header(input, file));
    /* SQLite noted the size on connecting, and a writer may have gone on and finished since. */
    input->changing = file->logged || file->size != earlier_size;
    file->uses_log = file->logged && has_log(input);
    return file->uses_log ? connect_with_log(input) : NULL;
}

static struct error *open_once(struct chunk_input *input, struct summary *summary)
{
    struct file_header file;

    TRY(attach(input, &file));
    if (file.size >= file.stated_size)
        return read_index(input, summary);
    /* If a checkpoint was under way, the log has the missing pages. Only reading them can tell. */
    return file.uses_log && succeeded(read_everything(input, summary))
               ? NULL
               : cut_short(input, file.size);
}

struct error *chunk_input_open(const char *path, struct summary *summary, struct chunk_input **out)
{
    /* A writer that starts or finishes at this very moment changes the files under us. */
    for (int retries = RETRIES;; retries--) {
        AUTO(chunk_input) struct chunk_input *input = NEW(struct chunk_input);

        input->path = xstrdup(path);
        struct error *error = open_once(input, summary);
        if (!error)
            *out = TAKE(input);
        if (!error || !input->changing || !retries)
            return error;
        error_free(error);
        profile_info_free(&summary->info);
    }
}

const struct chunk_header *chunk_input_headers(const struct chunk_input *input, size_t *out_count)
{
    *out_count = input->headers.count;
    return input->headers.items;
}

static struct error *reconnect(struct chunk_input *input)
{
    struct chunk_input fresh = {.path = input->path};
    struct file_header file;
    struct error *error = attach(&fresh, &file) ?: prepare_to_read(&fresh);

    if (!error) {
        disconnect(input);
        input->db = TAKE(fresh.db);
        input->select_data = TAKE(fresh.select_data);
    }
    disconnect(&fresh);
    return error;
}

struct error *chunk_input_read(struct chunk_input *input, const struct chunk_header *header,
                               struct bytes *out)
{
    /* A connection made just before the writer opened its log takes no locks, and so can see pages
     * move. Chunks never change and have checksums, so a new connection can carry on. */
    for (int retries = RETRIES;; retries--) {
        struct error *error = read_chunk(input, header, out);

        if (!error || !input->changing || !retries || !succeeded(reconnect(input)))
            return error;
        error_free(error);
    }
}

struct error *chunk_input_blame(const struct chunk_input *input, const struct chunk_header *header,
                                struct error *error)
{
    return error ? corrupt(input, error_wrap(error, "chunk %" PRId64, header->id)) : NULL;
}

void chunk_input_close(struct chunk_input *input)
{
    if (!input)
        return;
    disconnect(input);
    chunk_packer_free(&input->packer);
    vector_free(&input->headers);
    free(input->path);
    free(input);
}
