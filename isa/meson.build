core_sources += files(
  'access.c',
  'classes.c',
  'config.c',
  'constant.c',
  'crash_guard.c',
  'decode.c',
  'disassembler.c',
  'llvm_faults.c',
  'op.c',
  'parse.c',
  'pattern.c',
  'program.c',
  'refused_words.c',
  'target.c',
)
subdir('analysis')
subdir('ops')
