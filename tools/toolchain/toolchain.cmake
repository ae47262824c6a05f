# Lets enable_language(HIP) work with no ROCm, and puts each test of CTest under the emulator:
#   cmake --toolchain PREFIX/share/consan-emu/toolchain.cmake ...
set(CMAKE_HIP_COMPILER ${CMAKE_CURRENT_LIST_DIR}/consan-hip-clang)
set(CMAKE_HIP_COMPILER_ROCM_ROOT ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_HIP_ARCHITECTURES gfx942 CACHE STRING "The GPUs to compile for")

find_program(CONSAN_EMU consan-emu HINTS ${CMAKE_CURRENT_LIST_DIR}/../../bin REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CONSAN_EMU)
# CMake uses an emulator only in a cross build, which naming the system makes this.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_HOST_SYSTEM_PROCESSOR})
set(CMAKE_CROSSCOMPILING_EMULATOR ${CONSAN_EMU} --allow-no-launch -- CACHE STRING "What runs each test")
