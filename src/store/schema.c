#include "store/schema.h"

#include <errno.h>

#include "base/buffer.h"

int schema_open(const char *path, const char *parameters, int flags, sqlite3 **out)
{
    SCOPED(buffer_free) struct buffer uri = {0};

    /* The "./" keeps ":memory:" from meaning anything, and the escapes do so for the rest. */
    buffer_append_text(&uri, path[0] == '/' ? "file://" : "file:./");
    for (; *path; path++)
        buffer_printf(&uri, strchr("%?#", *path) ? "%%%02x" : "%c", *path);
    buffer_printf(&uri, "?%s", parameters);
    return sqlite3_open_v2(buffer_text(&uri), out, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
                           NULL);
}

int schema_errno(sqlite3 *db)
{
    switch (sqlite3_errcode(db)) {
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_NOMEM:
        return ENOMEM;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return sqlite3_system_errno(db);
    default:
        return 0;
    }
}
