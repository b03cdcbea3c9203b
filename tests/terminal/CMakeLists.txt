perch_test(terminal text)
perch_test(terminal views ../query/memory_source.c)
perch_test(terminal top ../query/memory_source.c)
