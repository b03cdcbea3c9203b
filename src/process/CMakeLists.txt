perch_module(process
  SOURCES address_space.c cgroups.c jit.c jit_table.c kallsyms.c kernel_frames.c mapped_file.c
          modules.c namer.c processes.c procfs.c roots.c
  USES profile unwind)
