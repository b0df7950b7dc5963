cmake_minimum_required(VERSION 3.18)
project(tenon VERSION 0.1.0 LANGUAGES C)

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
add_compile_definitions(_GNU_SOURCE TENON_VERSION="${PROJECT_VERSION}")
include_directories(include src)

find_package(Threads REQUIRED)
include(cmake/Embed.cmake)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS
  src/base/*.c src/ir/*.c src/loop/*.c src/ops/*.c src/import/*.c src/passes/*.c src/schedule/*.c src/codegen/*.c
  src/driver/*.c src/runtime/*.c)
add_library(tenon_internal STATIC ${compiler_sources})
target_link_libraries(tenon_internal PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})

find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_LIBRARY)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} tenon_internal ${CMOCKA_LIBRARY})
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()
