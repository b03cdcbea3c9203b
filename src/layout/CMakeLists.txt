perch_module(layout
  SOURCES structure.c
  USES query)
