perch_module(query SOURCES spelling.c USES profile)
