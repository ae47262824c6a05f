core_sources += files(
  'bounds.c',
  'checker.c',
  'findings.c',
  'work.c',
)
