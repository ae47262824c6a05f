criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

unit_sources = files(
  'checkers/guesses_test.c',
  'checkers/race_agreement_test.c',
  'checkers/slow_order.c',
  'checkers/slow_race.c',
  'checkers/sync_assembly.c',
  'checkers/sync_program.c',
  'emu/explore_test.c',
  'emu/gang_test.c',
  'emu/progress_test.c',
  'emu/small_program.c',
  'emu/tile_program.c',
  'fuzz/words.c',
  'isa/decode_test.c',
  'isa/disassembler_test.c',
  'isa/pattern_test.c',
  'isa/words_test.c',
  'loader/code_object_test.c',
  'loader/container_test.c',
  'support/map_test.c',
  'support/pool_test.c',
)
tests_folder = '-DTESTS_FOLDER="@0@"'.format(meson.current_source_dir())
unit = executable('unit', unit_sources, c_args: tests_folder, dependencies: [core, criterion, jansson])
test('unit', unit, timeout: 600)
foreach suite : ['e2e', 'cases']
  test(
    suite,
    find_program('run.py'),
    args: ['--build', meson.project_build_root(), suite],
    depends: [consan_emu, hip_library, api_library, man_page],
    is_parallel: false,
    timeout: 3600,
  )
endforeach

# Every build compiles the fuzz targets, so that they cannot fall behind; `tools/dev fuzz-parsers` links them.
fuzz_targets = static_library(
  'fuzz-targets',
  'fuzz/targets.c',
  c_args: cpu_args,
  include_directories: root,
  dependencies: tools_deps,
)
if get_option('fuzzers')
  executable(
    'fuzz-parsers',
    'fuzz/words.c',
    link_args: '-fsanitize=fuzzer',
    link_whole: fuzz_targets,
    link_with: [commands_library, tools_library],
    dependencies: [core, tools_deps],
  )
endif
