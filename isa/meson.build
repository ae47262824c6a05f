core_sources += files(
  'access.c',
  'config.c',
  'constant.c',
  'decode.c',
  'def_use.c',
  'disassembler.c',
  'flow_graph.c',
  'liveness.c',
  'llvm_faults.c',
  'op.c',
  'parse.c',
  'program.c',
  'purpose.c',
  'target.c',
)
subdir('ops')
