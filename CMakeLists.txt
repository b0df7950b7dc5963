cmake_minimum_required(VERSION 3.18)
project(tenon VERSION 0.1.0 LANGUAGES C)

# Tenon asks of its own compiler what it asks of the one that compiles models.
separate_arguments(given_flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${given_flags} -E ${PROJECT_SOURCE_DIR}/src/codegen/prelude/compilers.h
  OUTPUT_QUIET ERROR_VARIABLE complaint)
if(complaint MATCHES "Tenon needs [^\"]*")
  message(FATAL_ERROR "${CMAKE_C_COMPILER} is too old.\n  ${CMAKE_MATCH_0}\n"
    "Install a newer one, name it in the environment variable CC, and build in a new folder.")
endif()

option(TENON_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(TENON_FUZZ "Build for libFuzzer, with clang" OFF)
option(TENON_WERROR "Treat warnings as errors" OFF)
option(TENON_TESTS "Build the examples, and the unit tests if cmocka is installed" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# Constant folding must round as generated code does, so nothing is contracted into an FMA.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 TENON_VERSION="${PROJECT_VERSION}")
include_directories(include src)

if(TENON_WERROR)
  add_compile_options(-Werror)
endif()
if(TENON_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(TENON_SANITIZE)
endif()
if(TENON_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()

if(NOT WIN32)
  find_package(Threads REQUIRED)
  set(system_libraries m Threads::Threads ${CMAKE_DL_LIBS})
endif()
include(GNUInstallDirs)
include(cmake/Embed.cmake)
include(cmake/Libraries.cmake)
include(cmake/Platform.cmake)

# The libraries are linked from two sets of objects: the runtime's and the compiler's.
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS src/runtime/*.c)
list(FILTER runtime_sources EXCLUDE REGEX "/src/runtime/(device|carried)/")
list(APPEND runtime_sources ${platform_runtime_sources})
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
  src/base/*.c src/codecs/*.c src/ir/*.c src/loop/*.c src/ops/*.c src/layers/*.c src/import/*.c src/passes/*.c
  src/target/*.c src/schedule/*.c src/codegen/*.c src/artifact/*.c src/driver/*.c src/tools/*.c
  src/runtime/carried/*.c)
list(APPEND compiler_sources ${platform_compiler_sources})
include(cmake/Texts.cmake)
include(cmake/Standalone.cmake)

add_library(runtime_objects OBJECT ${runtime_sources})
# The runtime has to be small. Nothing unwinds through it, and what loads a model or reports an error need not be fast.
if(NOT TENON_SANITIZE)
  set(cold_sources ${runtime_sources})
  foreach(hot "routines/(bitcast|determinant|fft|forest|nms|nonzero|order|random|regions|thresholds|top_k|unique)"
      strings tensor_bytes load/checksum "context/(team|pool|services|context|bind)")
    list(FILTER cold_sources EXCLUDE REGEX "/src/runtime/${hot}\\.c$")
  endforeach()
  set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  target_compile_options(runtime_objects PRIVATE -ffunction-sections)
  if(makes_elf)
    target_compile_options(runtime_objects PRIVATE
      "$<$<CONFIG:Release>:-fno-asynchronous-unwind-tables;-fno-unwind-tables;-fno-plt;-falign-functions=1>")
  endif()
endif()

add_library(compiler_objects OBJECT)
tenon_optional_library(compiler_objects compiler_sources src/codecs/codecs.c JANSSON src/codecs/jansson.c)
tenon_optional_library(compiler_objects compiler_sources src/codecs/codecs.c ZIP src/codecs/libzip.c)
target_sources(compiler_objects PRIVATE ${compiler_sources})
if(APPLE)
  find_library(TENON_ICONV_LIBRARY iconv REQUIRED)
  set(iconv_library ${TENON_ICONV_LIBRARY})
  target_link_libraries(compiler_objects PUBLIC ${iconv_library})
endif()

function(tenon_library name kind)
  add_library(${name} ${kind})
  target_link_libraries(${name} PRIVATE ${ARGN} PUBLIC ${system_libraries})
  # A wheel cannot hold the symbolic links that a versioned name needs.
  if(kind STREQUAL SHARED AND NOT SKBUILD)
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
endfunction()

tenon_library(tenon_runtime SHARED runtime_objects)
# Drops the functions of the platform layer that only the compiler calls.
target_link_options(tenon_runtime PRIVATE LINKER:$<IF:$<PLATFORM_ID:Darwin>,-dead_strip,--gc-sections>)
tenon_library(tenon_shared SHARED compiler_objects runtime_objects)
# For the command and the unit tests, which reach functions that the shared library hides.
tenon_library(tenon_internal STATIC compiler_objects runtime_objects)
set_target_properties(tenon_shared PROPERTIES OUTPUT_NAME tenon)

# A static library is one object whose internal names are local, so that they cannot clash with a program's own. Only
# ELF's tools can make that, so other systems have none.
function(tenon_static_library name output)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${ARGN} ${objects}
    COMMAND ${CMAKE_LINKER} -r -o ${name}.o ${objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${name}.o
    COMMAND_EXPAND_LISTS VERBATIM)
  tenon_library(${name} STATIC)
  target_sources(${name} PRIVATE ${name}.o)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${output} LINKER_LANGUAGE C)
endfunction()
get_property(compiler_libraries TARGET compiler_objects PROPERTY LINK_LIBRARIES)
if(makes_elf)
  tenon_static_library(tenon_runtime_static tenon_runtime runtime_objects)
  tenon_static_library(tenon_static tenon compiler_objects runtime_objects)
  target_link_libraries(tenon_static PUBLIC ${compiler_libraries})
endif()

include(cmake/Package.cmake)
include(cmake/Cli.cmake)

if(NOT SKBUILD)
  add_executable(run_model examples/run_model.c)
  target_link_libraries(run_model tenon_runtime)
endif()
if(TENON_TESTS AND makes_elf)
  include(cmake/Tests.cmake)
endif()
