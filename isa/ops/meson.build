core_sources += files(
  'control.c',
  'floats.c',
  'memory.c',
  'memory_atomic.c',
  'memory_flat.c',
  'memory_lds.c',
  'memory_scalar.c',
  'scalar_float.c',
  'scalar_int.c',
  'wait.c',
  'wave_state.c',
)
