project(
  'consan-emu',
  'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: [
    'c_std=gnu17',
    'warning_level=2',
    'werror=true',
    'buildtype=release',
    'optimization=2',
    'pkgconfig.relocatable=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCONSAN_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  # Registers are read as integers, floats and vectors alike.
  '-fno-strict-aliasing',
  # Result bits must not depend on what the host can fuse.
  '-ffp-contract=off',
  '-fno-math-errno',
  # Vector code is written as such. What compilers add reads two fields at once just after they were stored, and stalls.
  '-fno-tree-slp-vectorize',
  # Vectors pass only between our own functions.
  '-Wno-psabi',
  language: 'c',
)
# gcc's generic tuning copies small structs with `rep movs`, which is slow to start.
cpu_args = host_machine.cpu_family() == 'x86_64' and not get_option('portable') ? ['-march=x86-64-v3', '-mtune=znver3'] : []
# Threads do the same at any width.
has_avx512_rows = cpu_args.length() > 0 and get_option('b_sanitize') != 'thread'
root = include_directories('.')

llvm_config = find_program('llvm-config-22')
llvm_parts = ['amdgpudisassembler', 'amdgpudesc', 'amdgpuinfo', 'mcdisassembler']
llvm_archives = run_command(llvm_config, '--link-static', '--libfiles', llvm_parts, check: true).stdout().split()
llvm = declare_dependency(
  compile_args: ['-isystem', run_command(llvm_config, '--includedir', check: true).stdout().strip()],
  link_args: llvm_archives + ['-lstdc++'],
)
jansson = dependency('jansson')
core_deps = [
  llvm,
  cc.find_library('m'),
  dependency('ck'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libzstd'),
  dependency('msgpack'),
  dependency('threads'),
  dependency('zlib'),
]

core_sources = []
core_objects = []
subdir('support')
subdir('loader')
subdir('isa')
subdir('memmodel')
subdir('checkers')
subdir('emu')

core_library = static_library(
  'consan-core',
  core_sources,
  objects: core_objects,
  c_args: cpu_args + (has_avx512_rows ? ['-DHAS_AVX512_ROWS'] : []),
  include_directories: root,
  dependencies: core_deps,
)
# Whole, because nothing names an operation: each row registers itself in a linker section.
core = declare_dependency(
  link_whole: core_library,
  compile_args: cpu_args,
  include_directories: root,
  dependencies: core_deps,
)

subdir('tools')

# Here, so that it is build/consan-emu. Its main.c is compiled without cpu_args, so that it can check the CPU.
consan_emu = executable(
  'consan-emu',
  'tools/cli/main.c',
  c_args: cpu_args.length() > 0 ? ['-DPORTABLE_FROM_COMMAND="@0@/portable/bin/consan-emu"'.format(hip_from_command)] : [],
  link_with: [commands_library, tools_library],
  link_whole: core_library,
  # Loading the C++ library would take a sixth of a small run.
  link_args: get_option('b_sanitize') == 'none' ? llvm_archives + ['-l:libstdc++.a', '-static-libgcc', '-Wl,--gc-sections'] : [],
  dependencies: core_deps + tools_deps,
  install: true,
)

subdir('tools/install')
subdir('tests')
