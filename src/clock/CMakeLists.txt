perch_module(clock SOURCES anchor.c USES base)
