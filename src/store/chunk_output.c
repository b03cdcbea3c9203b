#include "store/chunk_output.h"

#include <errno.h>

#include "store/placement.h"
#include "store/schema.h"

/* Readers hold the log only while they copy one chunk. */
#define WAIT_FOR_READERS_MS 250

#define TEXT_OF(macro) QUOTE(macro)
#define QUOTE(text) #text

struct chunk_output {
    struct placement placement;
    sqlite3 *db;
    sqlite3_stmt *insert;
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
    TRY(connect(output, output->placement.temporary));
    TRY(execute(output, "PRAGMA page_size = 4096; PRAGMA journal_mode = OFF; BEGIN"));
    TRY(execute(output, "PRAGMA application_id = " TEXT_OF(APPLICATION_ID)));
    TRY(execute(output, "PRAGMA user_version = " TEXT_OF(FORMAT_VERSION)));
    return execute(output, CHUNK_TABLE_SQL);
}

struct error *chunk_output_create(const char *path, struct chunk_output **out)
{
    struct chunk_output *output = NEW(struct chunk_output);
    struct error *error = start_temporary(output, path);

    if (error)
        chunk_output_discard(output);
    else
        *out = output;
    return error;
}

struct error *chunk_output_put(struct chunk_output *output, const struct chunk_header *header,
                               struct bytes packed)
{
    const int64_t numbers[] = {header->id,      header->kind, header->segment, header->first_ns,
                               header->last_ns, header->size, header->checksum};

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
    *complete = logged >= 0 && copied == logged;
    return status == SQLITE_BUSY ? NULL : check(output, status);
}

struct error *chunk_output_commit(struct chunk_output *output)
{
    bool complete;

    TRY(execute(output, "COMMIT"));
    if (output->placement.temporary)
        return install(output);
    /* This keeps the log small, and the file whole for someone who copies it without the log. */
    return checkpoint(output, SQLITE_CHECKPOINT_PASSIVE, &complete);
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

struct error *chunk_output_finish(struct chunk_output *output)
{
    bool complete;

    sqlite3_busy_timeout(output->db, WAIT_FOR_READERS_MS);
    TRY(checkpoint(output, SQLITE_CHECKPOINT_TRUNCATE, &complete));

    /* Leaving WAL mode lets any tool open the file on read-only media. It deletes the log by name,
     * so it must not happen once that name is another recording's. An open reader prevents it,
     * which does no harm. */
    sqlite3_busy_timeout(output->db, 0);
    if (placement_is_current(&output->placement))
        error_free(execute(output, "PRAGMA journal_mode = OFF"));
    TRY(sync_file(output));
    disconnect(output);
    if (complete)
        placement_remove_side_files(&output->placement);
    return NULL;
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
