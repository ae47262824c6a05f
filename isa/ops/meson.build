core_sources += files(
  'control.c',
  'floats.c',
  'memory.c',
  'memory_atomic.c',
  'memory_buffer.c',
  'memory_cache.c',
  'memory_copy.c',
  'memory_flat.c',
  'memory_format.c',
  'memory_lds.c',
  'memory_scalar.c',
  'memory_tensor.c',
  'scalar_float.c',
  'scalar_int.c',
  'wait.c',
  'wave_state.c',
)

# These are written in the terms of vector.h.
vector_sources = files(
  'item.c',
  'matrix.c',
  'matrix_chip.c',
  'matrix_core.c',
  'matrix_ordinary.c',
  'memory_gang.c',
  'memory_moves.c',
  'memory_transpose.c',
  'valu_dpp.c',
  'valu_general.c',
  'valu_prepare.c',
  'valu_wrap.c',
  'vector_compare.c',
  'vector_convert.c',
  'vector_divide.c',
  'vector_dot.c',
  'vector_float.c',
  'vector_int.c',
  'vector_lane.c',
  'vector_media.c',
  'vector_small_float.c',
  'vector_transcendental.c',
)

# Two more copies of each row, one for each size of wave, triple the time to compile it. A slow build does without.
is_fast_build = cpu_args.length() > 0 and get_option('b_sanitize') == 'none'
vector_args = ['-DCOPIES_FOR_WAVES=@0@'.format(is_fast_build.to_int())]

vectors_of_8 = static_library(
  'vectors-of-8',
  vector_sources,
  # Without an instruction for floor, gcc inlines a sum that is right only while the host rounds to nearest.
  c_args: (cpu_args.length() > 0 ? cpu_args : ['-frounding-math']) + vector_args + '-DBUILT_FOR_LANES=8',
  include_directories: root,
)
core_objects += vectors_of_8.extract_all_objects(recursive: false)

# The second copy keeps its symbols to itself. It is reached through its table of moves, and the rows that it registers.
if has_avx512_rows
  vectors_of_16 = static_library(
    'vectors-of-16',
    vector_sources,
    c_args: cpu_args + vector_args + ['-march=x86-64-v4', '-mprefer-vector-width=512', '-DBUILT_FOR_LANES=16'],
    include_directories: root,
  )
  joined = custom_target(
    input: vectors_of_16,
    output: 'joined-16.o',
    command: [find_program('ld'), '-r', '--force-group-allocation', '--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
  )
  core_sources += custom_target(
    input: joined,
    output: 'vectors-of-16.o',
    command: [find_program('objcopy'), '--keep-global-symbol=lane_moves_of_16', '@INPUT@', '@OUTPUT@'],
  )
endif
