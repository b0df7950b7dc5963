# Builds Tenon with zig, for any system and from any system:
#   cmake -S . -B build-windows --toolchain cmake/zig.cmake -DTENON_TRIPLE=x86_64-windows-gnu
# Other triples are aarch64-macos.11.0, x86_64-macos.11.0 and x86_64-linux-gnu.2.28. $TENON_ZIG names zig, unless it is
# on $PATH.
cmake_minimum_required(VERSION 3.19)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TENON_TRIPLE TENON_ZIG)
if(DEFINED ENV{TENON_ZIG})
  set(TENON_ZIG $ENV{TENON_ZIG} CACHE FILEPATH "")
endif()
find_program(TENON_ZIG zig REQUIRED)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${TENON_TRIPLE}")
if(TENON_TRIPLE MATCHES "-windows")
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_RC_COMPILER ${TENON_ZIG}) # CMake asks for one, and never runs it
elseif(TENON_TRIPLE MATCHES "-macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  # Libraries are linked as they will be installed, so the tool that CMake asks for is never run.
  set(CMAKE_INSTALL_NAME_TOOL ${CMAKE_COMMAND})
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
  set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
  set(CMAKE_INSTALL_NAME_DIR @loader_path)
  # zig describes only libSystem to the linker, and macOS keeps iconv in a library of its own.
  set(TENON_ICONV_LIBRARY ${CMAKE_BINARY_DIR}/libiconv.tbd)
  file(WRITE ${TENON_ICONV_LIBRARY} "--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos, arm64-macos ]\n"
    "install-name: '/usr/lib/libiconv.2.dylib'\ncurrent-version: 7\ncompatibility-version: 7\nexports:\n"
    "  - targets: [ x86_64-macos, arm64-macos ]\n    symbols: [ _iconv, _iconv_close, _iconv_open ]\n...\n")
elseif(TENON_TRIPLE MATCHES "-linux")
  set(CMAKE_SYSTEM_NAME Linux)
  find_program(CMAKE_LINKER NAMES ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-ld ld)
  find_program(CMAKE_OBJCOPY NAMES ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-objcopy objcopy)
else()
  message(FATAL_ERROR "Name a triple for Linux, Windows or macOS with -DTENON_TRIPLE")
endif()

set(CMAKE_C_COMPILER ${TENON_ZIG} cc -target ${TENON_TRIPLE})
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_C_ARCHIVE_CREATE "\"${TENON_ZIG}\" ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_APPEND "\"${TENON_ZIG}\" ar qs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_C_CREATE_STATIC_LIBRARY ${CMAKE_C_ARCHIVE_CREATE})

# zig comes with libc alone. The Python package supplies these formats itself.
foreach(name ZIP JANSSON PNG JPEG)
  set(TENON_WITH_${name} OFF CACHE BOOL "")
endforeach()
set(TENON_TESTS OFF CACHE BOOL "")
