core_sources += files(
  'code_object.c',
  'container.c',
  'debug_info.c',
  'demangle.c',
  'elf_file.c',
  'image.c',
  'metadata.c',
)
# LLVM's demangler, with the allocator of demangle.c.
core_sources += custom_target(
  output: 'llvm_demangle.o',
  input: run_command(llvm_config, '--link-static', '--libfiles', 'demangle', check: true).stdout().strip(),
  command: [
    'sh', '-c', 'ar p "$0" ItaniumDemangle.cpp.o >"$1" && objcopy $2 "$1"', '@INPUT@', '@OUTPUT@',
    '--redefine-sym=malloc=demangler_malloc --redefine-sym=realloc=demangler_realloc --redefine-sym=free=demangler_free',
  ],
)
