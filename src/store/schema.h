/* What the SQLite file looks like, for the code that writes it and the code that reads it. */
#pragma once

#include <sqlite3.h>

#include "base/memory.h"

#define APPLICATION_ID 0x50524348 /* "PRCH" */
#define FORMAT_VERSION 1

/* Readers compare this text exactly. `data` is last, so that listing the headers skips it. */
#define CHUNK_TABLE_SQL                                                                   \
    "CREATE TABLE chunk(id INTEGER PRIMARY KEY, kind INTEGER, segment INTEGER, first_ns " \
    "INTEGER, last_ns INTEGER, size INTEGER, checksum INTEGER, data BLOB)"

DEFINE_AUTO(sqlite3_stmt, sqlite3_finalize);

/* sqlite3_open_v2(), for a `path` that is only ever a file name. `parameters` is a URI's query. */
int schema_open(const char *path, const char *parameters, int flags, sqlite3 **out);

/* The errno behind the connection's latest failure, or 0 if the system did not cause it. */
int schema_errno(sqlite3 *db);
