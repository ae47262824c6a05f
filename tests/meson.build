criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

unit_sources = files(
  'support/map_test.c',
)
unit = executable('unit', unit_sources, dependencies: [core, criterion, jansson])
test('unit', unit, timeout: 600)
