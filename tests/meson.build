criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

unit_sources = files(
  'loader/code_object_test.c',
  'loader/container_test.c',
  'support/map_test.c',
)
unit = executable('unit', unit_sources, dependencies: [core, criterion, jansson])
test('unit', unit, timeout: 600)
