core_sources += files(
  'floats.c',
  'item.c',
  'matrix.c',
  'matrix_core.c',
)
