core_sources += files(
  'access.c',
  'config.c',
  'constant.c',
  'decode.c',
  'disassembler.c',
  'op.c',
  'parse.c',
  'program.c',
  'purpose.c',
  'target.c',
)
subdir('ops')
