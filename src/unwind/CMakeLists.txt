perch_module(unwind
  SOURCES cfi.c evaluate.c fde_index.c go_rule.c table.c unwinder.c x86_code.c
  USES binary dep::zydis)
