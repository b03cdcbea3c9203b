perch_module(layout
  SOURCES structure.c
  USES query)

# From an instruction to a field.
target_sources(layout PRIVATE
  attribution.c claims.c companions.c dominators.c evaluation.c field_path.c flow_graph.c
  inference.c jump_table.c operation.c referent.c skid.c stack_frame.c structure_table.c values.c
  verdict.c annotated_fields.c)
