# A HIP test under CTest, on a machine with no GPU:
#   cmake -S examples/hip -B build/example && cmake --build build/example && ctest --test-dir build/example
cmake_minimum_required(VERSION 3.20)
project(pipeline NONE)
enable_testing()

# With ROCm installed, this is enable_language(HIP) and add_executable.
add_custom_command(
  OUTPUT pipeline
  COMMAND ${CMAKE_SOURCE_DIR}/hipcc -O2 -g --offload-arch=gfx942 ${CMAKE_SOURCE_DIR}/pipeline.hip -o pipeline
  DEPENDS pipeline.hip
  VERBATIM)
add_custom_target(program ALL DEPENDS pipeline)

find_program(CONSAN_EMU consan-emu REQUIRED)
add_test(NAME pipeline COMMAND ${CONSAN_EMU} -- ${CMAKE_BINARY_DIR}/pipeline wait)
