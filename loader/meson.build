core_sources += files(
  'code_object.c',
  'container.c',
  'debug_info.c',
  'demangle.c',
  'elf_file.c',
  'image.c',
  'metadata.c',
)
# Only the static half of the C++ runtime holds the demangler that can be stopped midway.
core_deps += cc.find_library('supc++')
