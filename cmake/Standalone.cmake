# Embeds the runtime's source in the compiler, for `tenon compile --emit c` and for WebAssembly.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.18)
  # config.h does what this project's flags do, and moves the runtime's internal names out of a program's way.
  set(config "/* What each file of the runtime starts with. */\n#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n")
  string(APPEND config "#include \"runtime/standalone/settings.h\"\n"
    "#ifdef _WIN32\n#include \"platform/windows/libc.h\"\n#endif\n"
    "#define TENON_STANDALONE\n#define TENON_VERSION \"${VERSION}\"\n"
    "typedef int tenon_internal_file; /* one that is for another system must still declare something */\n")
  # Those are the functions and the constants that its headers declare.
  set(names "")
  foreach(path ${FILES})
    if(path MATCHES "\\.h$")
      file(READ ${path} text)
      string(REPLACE ";" "@" text "${text}")
      string(REGEX REPLACE "\n(static|typedef) [^\n]*" "\n" text "${text}")
      string(REGEX MATCHALL "\n[A-Za-z_][^\n]*|\nextern const [^@]*@" lines "${text}")
      string(REGEX MATCHALL "\nextern const [^@]*@" constants "${text}")
      string(REGEX MATCHALL "[ *][a-z][a-z0-9]*_[a-z0-9_]*\\(" functions "${lines}")
      string(REPLACE "[]" "" constants "${constants}")
      string(REGEX MATCHALL " [a-z][a-z0-9]*_[a-z0-9_]*[,@]" constants "${constants}")
      list(APPEND names ${functions} ${constants})
    endif()
  endforeach()
  list(TRANSFORM names REPLACE "[ *(,@]" "")
  list(FILTER names EXCLUDE REGEX "^(tenon|import)_")
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  foreach(name ${names})
    string(APPEND config "#define ${name} tenon_internal_${name}\n")
  endforeach()
  get_filename_component(folder ${OUTPUT} DIRECTORY)
  file(WRITE ${folder}/standalone/config.h "${config}")

  set(bytes "")
  foreach(path ${folder}/standalone/config.h ${FILES})
    string(REPLACE "${folder}/standalone/" "" name ${path})
    string(REPLACE "${ROOT}/src/" "" name ${name})
    string(REPLACE "${ROOT}/include/" "" name ${name})
    string(HEX ${name} name)
    file(READ ${path} text HEX)
    string(REGEX REPLACE "(..)" "0x\\1," hex "${name}00${text}00")
    string(APPEND bytes "${hex}\n")
  endforeach()
  file(WRITE ${OUTPUT} "extern const char runtime_files[];\nconst char runtime_files[] = {\n${bytes}0};\n")
  return()
endif()

# These take the place of the loader. They are compiled here only so that they are checked.
file(GLOB standalone_sources CONFIGURE_DEPENDS src/runtime/standalone/*.c src/runtime/wasm/*.c)
add_library(standalone_objects OBJECT ${standalone_sources})
list(REMOVE_ITEM runtime_sources ${standalone_sources})

file(GLOB_RECURSE emitted_files CONFIGURE_DEPENDS src/runtime/*.[ch])
list(FILTER emitted_files EXCLUDE REGEX
  "/src/runtime/((device|carried)/.*|load/(load|code|container|elf_image|elf_format)\\.[ch]|load/snapshot\\.c|read_files\\.[ch]|routines/table\\.c)$")
file(GLOB_RECURSE platform_files CONFIGURE_DEPENDS src/platform/*.[ch])
list(FILTER platform_files INCLUDE REGEX "/(${platform_emitted})\\.[ch]$|/(file|library|win32)\\.h$|/win32\\.c$")
list(APPEND emitted_files ${platform_files} ${PROJECT_SOURCE_DIR}/include/tenon/runtime.h)
add_custom_command(OUTPUT runtime_files.c VERBATIM DEPENDS ${emitted_files} ${CMAKE_CURRENT_LIST_FILE}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/runtime_files.c -DVERSION=${PROJECT_VERSION}
    -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${emitted_files}" -P ${CMAKE_CURRENT_LIST_FILE})
list(APPEND compiler_sources ${PROJECT_BINARY_DIR}/runtime_files.c)
