perch_module(profile SOURCES catalog.c info.c translate.c USES base clock)
