#include "store/chunk_output.h"

#include <errno.h>
#include <sys/stat.h>

#include "store/placement.h"
#include "store/schema.h"

/* Readers hold the log only while they copy one chunk. */
#define WAIT_FOR_READERS_MS 250

#define PAGE_BYTES (4 * KIB)
/* What a commit may touch beside its chunks: the header, the free list, and the tree's edges. */
#define COMMIT_BYTES (8 * PAGE_BYTES)
/* The log's index grows by one block for about this much log. */
#define INDEX_BLOCK_BYTES (32 * KIB)
#define LOG_BYTES_PER_INDEX_BLOCK (15 * MIB)

#define TEXT_OF(macro) QUOTE(macro)
#define QUOTE(text) #text

struct chunk_output {
    struct placement placement;
    sqlite3 *db;
    sqlite3_stmt *insert;

    struct quota *quota;
    bool log_has_more;      /* than the file, because a reader held the last checkpoint back */
    uint64_t pending_bytes; /* at least what the next commit adds */
};

static struct error *check(const struct chunk_output *output, int status)
{
    int system_code = errno;

    if (status == SQLITE_OK || status == SQLITE_DONE)
        return NULL;

    /* SQLite does not keep the errno of every failed write. */
    int code = schema_errno(output->db) ?: status == SQLITE_IOERR ? system_code : 0;
    struct error *error = error_new("cannot write %s: %s", output->placement.path,
                                    code ? strerror(code) : sqlite3_errstr(status));
    const char *hint = "choose another path with -o, on a local disk";
    if (code == ENOSPC || code == EDQUOT)
        hint = "free some space, or choose another disk with -o";
    else if (code == EFBIG)
        hint = "raise the limit on file size (ulimit -f), or record less";
    return error_with_code(error_with_hint(error, "%s", hint), code);
}

static struct error *execute(const struct chunk_output *output, const char *sql)
{
    errno = 0;
    return check(output, sqlite3_exec(output->db, sql, NULL, NULL, NULL));
}

static struct error *connect(struct chunk_output *output, const char *path)
{
    TRY(check(output, schema_open(path, "", SQLITE_OPEN_READWRITE, &output->db)));
    /* Without sync, a commit survives the process though not the machine. */
    return execute(output, "PRAGMA synchronous = OFF; PRAGMA cache_size = 16");
}

static void disconnect(struct chunk_output *output)
{
    sqlite3_finalize(TAKE(output->insert));
    sqlite3_close(TAKE(output->db));
}

static struct error *start_temporary(struct chunk_output *output, const char *path)
{
    TRY(placement_prepare(&output->placement, path));
    if (output->quota && chmod(output->placement.temporary, output->quota->mode) < 0)
        return error_from_errno("cannot write %s", path);
    TRY(connect(output, output->placement.temporary));
    TRY(execute(output, "PRAGMA page_size = 4096; PRAGMA journal_mode = OFF; BEGIN"));
    TRY(execute(output, "PRAGMA application_id = " TEXT_OF(APPLICATION_ID)));
    TRY(execute(output, "PRAGMA user_version = " TEXT_OF(FORMAT_VERSION)));
    return execute(output, CHUNK_TABLE_SQL);
}

struct error *chunk_output_create(const char *path, struct quota *quota, struct chunk_output **out)
{
    struct chunk_output *output = NEW(struct chunk_output);

    output->quota = quota;

    struct error *error = start_temporary(output, path);

    if (error)
        chunk_output_discard(output);
    else
        *out = output;
    return error;
}

static bool is_hidden(const struct chunk_output *output)
{
    return output->quota && output->quota->hidden;
}

/* `which` is SQLITE_FCNTL_FILE_POINTER or SQLITE_FCNTL_JOURNAL_POINTER. */
static uint64_t size_on_disk(const struct chunk_output *output, int which)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;

    sqlite3_file_control(output->db, "main", which, &file);
    if (file && file->pMethods)
        file->pMethods->xFileSize(file, &size);
    return size;
}

static struct error *claim_room(struct chunk_output *output, size_t size)
{
    /* A large chunk may leave both a leaf and its last overflow page nearly empty. */
    output->pending_bytes += size + size / 64 + MIN(2 * size + 128, 2 * PAGE_BYTES);

    uint64_t growth = output->pending_bytes + COMMIT_BYTES;
    uint64_t bytes = size_on_disk(output, SQLITE_FCNTL_FILE_POINTER) + growth;
    if (!is_hidden(output)) {
        uint64_t log = size_on_disk(output, SQLITE_FCNTL_JOURNAL_POINTER);

        bytes += (output->log_has_more ? 2 * log : log) + growth;
        bytes += ((log + growth) / LOG_BYTES_PER_INDEX_BLOCK + 1) * INDEX_BLOCK_BYTES;
    }
    return output->quota->claim(output->quota, bytes);
}

struct error *chunk_output_put(struct chunk_output *output, const struct chunk_header *header,
                               struct bytes packed)
{
    const int64_t numbers[] = {header->id,      header->kind, header->segment, header->first_ns,
                               header->last_ns, header->size, header->checksum};

    if (output->quota)
        TRY(claim_room(output, packed.size));
    if (sqlite3_get_autocommit(output->db))
        TRY(execute(output, "BEGIN"));
    if (!output->insert)
        TRY(check(output, sqlite3_prepare_v2(output->db,
                                             "REPLACE INTO chunk VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                                             -1, &output->insert, NULL)));

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sqlite3_bind_int64(output->insert, i + 1, numbers[i]);
    sqlite3_bind_blob(output->insert, ARRAY_SIZE(numbers) + 1, packed.data, packed.size,
                      SQLITE_STATIC);
    errno = 0;
    struct error *error = check(output, sqlite3_step(output->insert));
    sqlite3_reset(output->insert);
    return error;
}

/* The log is named after the path by which the file was opened, so it has to be opened again. */
static struct error *install(struct chunk_output *output)
{
    TRY(execute(output, "PRAGMA journal_mode = WAL"));
    disconnect(output);
    TRY(placement_install(&output->placement));
    TRY(connect(output, output->placement.path));
    /* Reading creates the side files, and so tells at once if this file system cannot. */
    return execute(output, "PRAGMA wal_autocheckpoint = 0; PRAGMA user_version");
}

/* Sets `complete` to whether the file alone now holds everything. */
static struct error *checkpoint(struct chunk_output *output, int mode, bool *complete)
{
    int logged, copied;

    errno = 0;
    int status = sqlite3_wal_checkpoint_v2(output->db, "main", mode, &logged, &copied);
    /* Both are -1 after a failure, and for a file that is not in WAL mode. */
    *complete = (logged >= 0 || status == SQLITE_OK) && copied == logged;
    return status == SQLITE_BUSY ? NULL : check(output, status);
}

struct error *chunk_output_commit(struct chunk_output *output)
{
    bool complete;

    TRY(execute(output, "COMMIT"));
    output->pending_bytes = 0;
    if (output->placement.temporary)
        return is_hidden(output) ? NULL : install(output);
    /* This keeps the log small, and the file whole for someone who copies it without the log. */
    AUTO(error) struct error *error = checkpoint(output, SQLITE_CHECKPOINT_PASSIVE, &complete);
    output->log_has_more = !complete;
    /* The commit stands either way, and a store has to know where its gap begins. */
    return output->quota ? NULL : TAKE(error);
}

const char *chunk_output_earlier_path(const struct chunk_output *output)
{
    return output->placement.earlier;
}

static struct error *sync_file(const struct chunk_output *output)
{
    sqlite3_file *file;

    TRY(check(output, sqlite3_file_control(output->db, "main", SQLITE_FCNTL_FILE_POINTER, &file)));
    errno = 0;
    return check(output, file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) & 0xff);
}

/* Sets `complete` to whether the file is left alone, without a log. */
static struct error *fold_log(struct chunk_output *output, bool wait, bool *complete)
{
    sqlite3_busy_timeout(output->db, wait ? WAIT_FOR_READERS_MS : 0);
    TRY(checkpoint(output, wait ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE,
                   complete));

    /* Leaving WAL mode lets any tool open the file on read-only media. It deletes the log by name,
     * so it must not happen once that name is another recording's. An open reader prevents it,
     * which does no harm. */
    sqlite3_busy_timeout(output->db, 0);
    if (placement_is_current(&output->placement))
        error_free(execute(output, "PRAGMA journal_mode = OFF"));
    if (wait)
        TRY(sync_file(output));
    disconnect(output);
    if (*complete)
        placement_remove_side_files(&output->placement);
    return NULL;
}

struct error *chunk_output_finish(struct chunk_output *output)
{
    bool complete;

    if (!is_hidden(output))
        return fold_log(output, !output->quota, &complete);
    disconnect(output);
    return placement_install(&output->placement);
}

DEFINE_AUTO(chunk_output, chunk_output_close);

struct error *chunk_output_recover(const char *path)
{
    AUTO(chunk_output) struct chunk_output *output = NEW(struct chunk_output);
    bool complete;

    TRY(placement_adopt(&output->placement, path));
    TRY(connect(output, path));
    TRY(execute(output, "PRAGMA user_version"));
    TRY(fold_log(output, false, &complete));
    return complete ? NULL : error_with_code(error_new("%s is being read", path), EBUSY);
}

void chunk_output_close(struct chunk_output *output)
{
    if (!output)
        return;
    disconnect(output);
    placement_free(&output->placement);
    free(output);
}

void chunk_output_discard(struct chunk_output *output)
{
    if (!output)
        return;
    disconnect(output);
    placement_undo(&output->placement);
    chunk_output_close(output);
}
