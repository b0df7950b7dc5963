# The `tenon` command: a program, and a library from which the Python package runs it.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/cli/*.c)
add_library(cli_objects OBJECT)
set(askers src/cli/image/decode.c src/cli/subcommands/doctor.c)
tenon_optional_library(cli_objects cli_sources "${askers}" PNG src/cli/image/png.c)
tenon_optional_library(cli_objects cli_sources "${askers}" JPEG src/cli/image/jpeg.c)
target_sources(cli_objects PRIVATE ${cli_sources})

# libtenon hides the platform layer, so the library takes its own copy of the parts that the command calls.
add_library(tenon_platform STATIC ${platform_runtime_sources} ${platform_compiler_sources})
target_link_libraries(tenon_platform PUBLIC ${iconv_library})
add_library(tenon_command SHARED) # zig cannot link macOS's kind of module
target_link_libraries(tenon_command PRIVATE cli_objects tenon_shared tenon_platform)
if(SKBUILD)
  set_target_properties(tenon_command PROPERTIES INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
  install(TARGETS tenon_command DESTINATION ${CMAKE_INSTALL_LIBDIR})
  return()
endif()

add_executable(tenon_cli)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_cli PRIVATE cli_objects tenon_internal)
if(WIN32)
  target_link_options(tenon_cli PRIVATE LINKER:--stack,8388608) # as on other systems
endif()
install(TARGETS tenon_cli)

# The command describes itself, so a cross build, which cannot run it, goes without these.
if(NOT CMAKE_CROSSCOMPILING)
  function(tenon_describe file destination)
    add_custom_command(OUTPUT share/${file} DEPENDS tenon_cli
      COMMAND ${CMAKE_COMMAND} -E make_directory share
      COMMAND tenon_cli ${ARGN} > share/${file})
    install(FILES ${PROJECT_BINARY_DIR}/share/${file} DESTINATION ${destination})
  endfunction()
  tenon_describe(tenon.1 ${CMAKE_INSTALL_MANDIR}/man1 --man)
  tenon_describe(tenon ${CMAKE_INSTALL_DATADIR}/bash-completion/completions --completion bash)
  tenon_describe(_tenon ${CMAKE_INSTALL_DATADIR}/zsh/site-functions --completion zsh)
  add_custom_target(tenon_descriptions ALL DEPENDS share/tenon.1 share/tenon share/_tenon)
endif()
