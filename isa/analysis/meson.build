core_sources += files(
  'def_use.c',
  'flow_graph.c',
  'liveness.c',
  'ssa.c',
  'stack_slots.c',
  'value_numbers.c',
)
