core_sources += files(
  'floats.c',
)
