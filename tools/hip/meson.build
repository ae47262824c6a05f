python = find_program('python3')
exports = custom_target(
  input: ['exports.py', 'exports.txt'],
  output: ['exports.map', 'exports.c'],
  command: [python, '@INPUT@', '@OUTPUT@'],
)
hip_library = shared_library(
  'amdhip64',
  'capture.c',
  'copies.c',
  'device.c',
  'errors.c',
  'events.c',
  'graph.c',
  'graph_launch.c',
  'graph_nodes.c',
  'host_actor.c',
  'host_lines.c',
  'kernels.c',
  'launches.c',
    'managed.c',
  'memory.c',
  'modules.c',
  'peers.c',

  'places.c',
  'pools.c',
  'process.c',
  'refusals.c',
    'rtc.c',
  'runtime.c',

  'scripts.c',
  'stream_capture.c',
  'streams.c',
  'user_objects.c',
    'virtual_memory.c',
  'watcher.c',

  exports[1],
  # Our names for HIP's types are not the program's.
  c_args: cc.get_supported_arguments('-fno-sanitize=function'),
  dependencies: tools,
  # It stays loaded, for its thread and its report. A program that is linked with it needs libamdhip64.so.
  link_args: ['-Wl,--version-script=' + exports[0].full_path(), '-Wl,-z,nodelete', '-Wl,-Bsymbolic', '-Wl,--gc-sections'],
  link_depends: exports[0],
  install: true,
  install_dir: hip_folder,
)
shared_module(
  'consan-audit',
  'audit.c',
  include_directories: root,
  # It is loaded into every process of a run, before any sanitizer's runtime.
  override_options: ['b_sanitize=none'],
  install: true,
  install_dir: hip_folder,
)
foreach major : ['5', '6', '7']
  name = 'libamdhip64.so.' + major
  run_command('ln', '-sfn', 'libamdhip64.so', meson.current_build_dir() / name, check: true)
  install_symlink(name, pointing_to: 'libamdhip64.so', install_dir: hip_folder)
endforeach
run_command('ln', '-sfn', meson.current_source_dir() / 'python', meson.current_build_dir() / 'python', check: true)
install_subdir('python', install_dir: hip_folder, exclude_directories: ['__pycache__', 'consan_emu/__pycache__', 'consan_emu_triton/__pycache__'])
