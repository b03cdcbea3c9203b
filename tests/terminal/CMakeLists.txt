perch_test(terminal text)
perch_test(terminal views ../query/memory_source.c)
