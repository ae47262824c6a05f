core_sources += files(
  'bounds.c',
  'checker.c',
  'findings.c',
  'footprint.c',
  'hazard_rules.c',
  'hazards.c',
  'path.c',
  'registers.c',
  'waits.c',
  'work.c',
)
