perch_module(base
  SOURCES buffer.c error.c file.c intern.c map.c memory.c parse.c vector.c
  USES dep::xxhash)
