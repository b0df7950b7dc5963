# Cross-builds Tenon for AArch64: cmake -S . -B build-aarch64 --toolchain cmake/aarch64-linux-gnu.cmake
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
# A cross toolchain comes with libc alone. Where the target's libraries are installed, turn these on with -D.
foreach(name ZIP JANSSON PNG JPEG)
  set(TENON_WITH_${name} OFF CACHE BOOL "")
endforeach()
