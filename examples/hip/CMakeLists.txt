# A HIP test under CTest, on a machine with no GPU and no ROCm:
#   cmake -S examples/hip -B build/example --toolchain /usr/share/consan-emu/toolchain.cmake
#   cmake --build build/example && ctest --test-dir build/example
cmake_minimum_required(VERSION 3.21)
project(pipeline HIP)
enable_testing()

add_executable(pipeline pipeline.hip)
add_test(NAME pipeline COMMAND pipeline wait)
