# Embeds the runtime's source in the compiler, for `tenon compile --emit c`.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.18)
  # config.h does what this project's flags do, and moves the runtime's internal names out of a program's way.
  set(config "/* What each file of the runtime starts with. */\n#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n")
  string(APPEND config "#include \"settings.h\"\n#define TENON_STANDALONE\n#define TENON_VERSION \"${VERSION}\"\n")
  execute_process(COMMAND ${NM} --defined-only -g -P ${OBJECTS} OUTPUT_VARIABLE symbols RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${NM} could not list the runtime's symbols")
  endif()
  string(REGEX MATCHALL "\n[a-z][a-z0-9_]* " names "\n${symbols}")
  list(TRANSFORM names STRIP)
  list(FILTER names EXCLUDE REGEX "^tenon_")
  list(SORT names)
  foreach(name ${names})
    string(APPEND config "#define ${name} tenon_internal_${name}\n")
  endforeach()
  get_filename_component(folder ${OUTPUT} DIRECTORY)
  file(WRITE ${folder}/standalone/config.h "${config}")

  set(bytes "")
  foreach(path ${folder}/standalone/config.h ${FILES})
    get_filename_component(name ${path} NAME)
    if(name IN_LIST taken)
      message(FATAL_ERROR "the runtime is emitted as one folder, so it cannot have two files named ${name}")
    endif()
    list(APPEND taken ${name})
    string(HEX ${name} name)
    file(READ ${path} text HEX)
    string(REGEX REPLACE "(..)" "0x\\1," hex "${name}00${text}00")
    string(APPEND bytes "${hex}\n")
  endforeach()
  file(WRITE ${OUTPUT} "extern const char runtime_files[];\nconst char runtime_files[] = {\n${bytes}0};\n")
  return()
endif()

# src/runtime/standalone takes the place of the loader. It is compiled here only so that it is checked.
file(GLOB standalone_sources CONFIGURE_DEPENDS src/runtime/standalone/*.c)
add_library(standalone_objects OBJECT ${standalone_sources})
list(REMOVE_ITEM runtime_sources ${standalone_sources})

file(GLOB_RECURSE emitted_files CONFIGURE_DEPENDS src/runtime/*.[ch])
list(FILTER emitted_files EXCLUDE REGEX "/src/runtime/(device/.*|load/(load\\.c|code\\.[ch]|elf_image\\.c|snapshot\\.c)|read_files\\.[ch])$")
list(APPEND emitted_files ${platform_emitted_sources} ${platform_emitted_headers}
  ${PROJECT_SOURCE_DIR}/include/tenon/runtime.h)
add_custom_command(OUTPUT runtime_files.c VERBATIM
  DEPENDS ${emitted_files} ${CMAKE_CURRENT_LIST_FILE} runtime_objects $<TARGET_OBJECTS:runtime_objects>
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/runtime_files.c -DVERSION=${PROJECT_VERSION} -DNM=${CMAKE_NM}
    "-DOBJECTS=$<TARGET_OBJECTS:runtime_objects>" "-DFILES=${emitted_files}" -P ${CMAKE_CURRENT_LIST_FILE})
list(APPEND compiler_sources ${PROJECT_BINARY_DIR}/runtime_files.c)
