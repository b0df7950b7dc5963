# The programs of tests/robustness, in which calls of the C library fail on demand.
function(tenon_wrap target)
  list(TRANSFORM ARGN PREPEND --wrap=)
  list(JOIN ARGN , options)
  target_link_options(${target} PRIVATE LINKER:${options})
endfunction()

add_executable(tenon_bad_disk tests/robustness/bad_disk.c)
target_link_libraries(tenon_bad_disk cli_objects tenon_internal)
tenon_wrap(tenon_bad_disk open64 pwrite64 ftruncate64 close linkat rename mkdir mkdtemp)

add_executable(scarce_memory tests/robustness/scarce_memory.c)
target_link_libraries(scarce_memory tenon_internal)
tenon_wrap(scarce_memory malloc calloc realloc aligned_alloc strdup vasprintf free mmap64 munmap pthread_create)

# The library with bugs planted in five passes. The slow test that needs it builds it.
tenon_library(tenon_planted SHARED compiler_objects runtime_objects)
target_sources(tenon_planted PRIVATE tests/fuzz/planted.c)
set_target_properties(tenon_planted PROPERTIES EXCLUDE_FROM_ALL ON OUTPUT_NAME tenon LIBRARY_OUTPUT_DIRECTORY planted)
tenon_wrap(tenon_planted pass_cse pass_simplify pass_layout pass_integers pass_reassociate)

# The targets of scripts/fuzz. Any build compiles them, so that they keep up with the parsers.
if(TENON_HAVE_ZIP)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/parsers/*.c)
  add_library(fuzz_objects OBJECT ${fuzz_sources})
  if(TENON_FUZZ)
    add_executable(fuzz_parsers $<FILTER:$<TARGET_OBJECTS:cli_objects>,EXCLUDE,/main\\.c>)
    target_link_libraries(fuzz_parsers fuzz_objects tenon_internal $<TARGET_PROPERTY:cli_objects,LINK_LIBRARIES>
      -fsanitize=fuzzer)
    tenon_wrap(fuzz_parsers image_create)
  endif()
endif()
