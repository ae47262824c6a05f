core_sources += files(
  'alloc.c',
  'arena.c',
  'error.c',
  'map.c',
  'pages.c',
  'pool.c',
)
