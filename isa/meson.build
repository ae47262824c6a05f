core_sources += files(
  'access.c',
  'classes.c',
  'config.c',
  'constant.c',
  'decode.c',
  'disassembler.c',
  'llvm_faults.c',
  'op.c',
  'parse.c',
  'program.c',
  'purpose.c',
  'target.c',
)
subdir('analysis')
subdir('ops')
