# What `meson install` gives beside the command and the HIP library.
api_library = shared_library(
  'consan-emu',
  link_whole: core_library,
  dependencies: core_deps,
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,--gc-sections'],
  link_depends: 'exports.map',
  # Raised by each release in which a struct of consan_emu.h grows.
  soversion: 1,
  install: true,
)
install_headers('../../emu/consan_emu.h')
import('pkgconfig').generate(
  name: 'consan-emu',
  description: 'Runs AMDGPU code objects on the CPU and reports races, missing waits, hangs and bad addresses',
  libraries: ['-L${libdir}', '-lconsan-emu'],
)

man_page = custom_target(
  input: 'manual.py',
  output: 'consan-emu.1',
  command: [python, '@INPUT@', consan_emu],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
install_data('completion.bash', rename: 'consan-emu', install_dir: get_option('datadir') / 'bash-completion/completions')

toolchain = get_option('datadir') / 'consan-emu'
install_subdir('../toolchain', strip_directory: true, install_dir: toolchain)
install_symlink('consan-hip-clang', pointing_to: '..' / toolchain / 'consan-hip-clang', install_dir: get_option('bindir'))

manual = get_option('datadir') / 'doc/consan-emu'
install_subdir('../../docs', install_dir: manual)
install_subdir('../../examples', install_dir: manual, exclude_files: 'hip/hipcc')
install_symlink('hipcc', pointing_to: '../../../../consan-emu/consan-hip-clang', install_dir: manual / 'examples/hip')

