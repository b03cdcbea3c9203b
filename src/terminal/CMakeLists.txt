perch_module(terminal SOURCES human.c progress.c terminal.c text.c USES query)
