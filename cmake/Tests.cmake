# The C examples, the programs that the Python tests run, and the C unit tests.
add_executable(generate_tokens examples/generate_tokens.c)
target_link_libraries(generate_tokens tenon_runtime)

# The command with a bug planted in one pass, for the tests of `tenon compare`.
add_executable(tenon_faulty tests/tools/faulty_pass.c)
target_link_libraries(tenon_faulty cli_objects tenon_internal)
target_link_options(tenon_faulty PRIVATE LINKER:--wrap=pass_reassociate)

include(cmake/Robustness.cmake)

find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_LIBRARY)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/*/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE tests)
    target_link_libraries(${name} tenon_internal ${CMOCKA_LIBRARY})
    target_compile_definitions(${name} PRIVATE
      TENON_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TENON_BINARY_DIR="${PROJECT_BINARY_DIR}")
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  add_dependencies(test_loader run_model)
  add_dependencies(test_pool tenon_runtime)
endif()
