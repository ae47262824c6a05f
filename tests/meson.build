criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

unit_sources = files(
  'isa/decode_test.c',
  'isa/purpose_test.c',
  'loader/code_object_test.c',
  'loader/container_test.c',
  'support/map_test.c',
)
tests_folder = '-DTESTS_FOLDER="@0@"'.format(meson.current_source_dir())
unit = executable('unit', unit_sources, c_args: tests_folder, dependencies: [core, criterion, jansson])
test('unit', unit, timeout: 600)
