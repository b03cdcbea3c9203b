perch_test(export export ../query/memory_source.c)
