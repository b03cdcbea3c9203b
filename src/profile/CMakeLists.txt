perch_module(profile SOURCES catalog.c coverage.c info.c sample.c source.c translate.c USES base clock)
