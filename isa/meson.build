core_sources += files(
  'access.c',
  'constant.c',
  'target.c',
)
subdir('ops')
