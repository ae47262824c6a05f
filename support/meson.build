core_sources += files(
  'alloc.c',
  'arena.c',
  'error.c',
  'finding_kinds.c',
  'map.c',
  'pages.c',
  'pool.c',
)
