perch_module(profile SOURCES catalog.c info.c USES base clock)
