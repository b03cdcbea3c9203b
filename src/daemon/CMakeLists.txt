perch_module(daemon SOURCES config.c cpu_model.c USES capture store)
