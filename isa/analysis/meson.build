core_sources += files(
  'def_use.c',
  'flags.c',
  'flow_graph.c',
  'guesses.c',
  'liveness.c',
  'polls.c',
  'ssa.c',
  'stack_slots.c',
  'value_numbers.c',
)
